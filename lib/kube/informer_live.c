#include "lib/kube/informer.h"

#include "lib/kube/relay_testing.h"
#include "lib/kube/transport.h"

/* Writes down what an informer reports: "+name" added, "~name" changed, "-name" deleted. */
struct watcher {
    struct informer *informer;
    struct buffer journal;
    int syncs;
};

static void *decode(const json_t *object)
{
    return json_dup_at(object, "metadata.name");
}

static void on_changed(void *old, void *new, void *data)
{
    struct watcher *watcher = data;

    buffer_printf(&watcher->journal, "%s%s ",
                  !old  ? "+"
                  : new ? "~"
                        : "-",
                  (char *)(new ? new : old));
}

static void on_synced(void *data)
{
    ((struct watcher *)data)->syncs++;
}

static void watch(struct watcher *watcher, struct kube *kube, struct informer_config config)
{
    config.namespace = cluster.namespace;
    config.decode = decode;
    config.free = free;
    config.changed = on_changed;
    config.synced = on_synced;
    config.data = watcher;
    *watcher = (struct watcher){.informer = informer_new(kube, &config)};
}

static void expect(struct watcher *watcher, const char *journal)
{
    run_until(watcher->journal.length >= strlen(journal));
    assert_string_equal(buffer_text(&watcher->journal), journal);
    buffer_done(&watcher->journal);
}

static void watcher_done(struct watcher *watcher)
{
    assert_int_equal(watcher->syncs, 1);
    informer_free(watcher->informer);
    buffer_done(&watcher->journal);
}

static void create(const char *name, const char *set)
{
    cluster_do(request_for(KUBE_CREATE, &config_maps, NULL),
               "metadata: {name: %s, labels: {set: %s}}", name, set);
}

static void touch(const struct kube_resource *resource, const char *name)
{
    static int touches;

    cluster_do(request_for(KUBE_MERGE_PATCH, resource, name),
               "metadata: {annotations: {touches: '%d'}}", ++touches);
}

static void erase(const struct kube_resource *resource, const char *name)
{
    json_decref(cluster_must(request_for(KUBE_DELETE, resource, name), NULL));
}

TEST(pages_fill_the_cache_and_the_watch_keeps_it)
{
    static const char *const names[] = {"p1", "p2", "p3", "p4", "p5"};
    auto_free char *key = xasprintf("%s/p5", cluster.namespace);
    struct watcher watcher;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        create(names[i], "paged");
    watch(&watcher, cluster.kube,
          (struct informer_config){
              .resource = &config_maps, .label_selector = "set in (paged)", .page_size = 2});
    assert_false(informer_synced(watcher.informer));
    run_until(informer_synced(watcher.informer));
    assert_int_equal(map_count(informer_objects(watcher.informer)), 5);
    assert_string_equal(informer_get(watcher.informer, key), "p5");
    expect(&watcher, "+p1 +p2 +p3 +p4 +p5 ");

    create("elsewhere", "other");
    create("p6", "paged");
    touch(&config_maps, "p1");
    erase(&config_maps, "p5");
    expect(&watcher, "+p6 ~p1 -p5 ");
    assert_null(informer_get(watcher.informer, key));

    /* An event of this size comes in many reads. */
    cluster_do(request_for(KUBE_MERGE_PATCH, &config_maps, "p2"), "data: {big: '%900000s'}", "}");
    expect(&watcher, "~p2 ");
    watcher_done(&watcher);
}

TEST(leaving_a_field_selector_is_a_deletion)
{
    static const struct kube_resource events = {"v1", "events"};
    struct watcher watcher;

    watch(&watcher, cluster.kube,
          (struct informer_config){.resource = &events, .field_selector = "reason=Watched"});
    cluster_do(request_for(KUBE_CREATE, &events, NULL),
               "{metadata: {name: e}, reason: Watched, involvedObject: {namespace: %s}}",
               cluster.namespace);
    expect(&watcher, "+e ");
    cluster_do(request_for(KUBE_MERGE_PATCH, &events, "e"), "reason: Other");
    expect(&watcher, "-e ");
    watcher_done(&watcher);
}

TEST(a_watch_resumes_after_an_outage_and_skips_what_was_absorbed)
{
    struct relay *relay = relay_new();
    struct watcher watcher;

    create("kept", "outage");
    create("reborn", "outage");
    auto_json json_t *stale = cluster_must(request_for(KUBE_GET, &config_maps, "reborn"), NULL);
    watch(&watcher, relay_kube(relay),
          (struct informer_config){.resource = &config_maps, .label_selector = "set=outage"});
    expect(&watcher, "+kept +reborn ");

    relay_set(relay, RELAY_CUT);
    touch(&config_maps, "kept");
    auto_json json_t *written =
        cluster_must(request_for(KUBE_MERGE_PATCH, &config_maps, "kept"), "data: {a: b}");
    informer_absorb(watcher.informer, written);
    assert_string_equal(buffer_text(&watcher.journal), "~kept ");
    erase(&config_maps, "reborn");
    create("reborn", "outage");
    erase(&config_maps, "reborn");

    relay_set(relay, RELAY_PASS);
    expect(&watcher, "~kept -reborn +reborn -reborn ");
    informer_absorb(watcher.informer, stale);
    assert_int_equal(map_count(informer_objects(watcher.informer)), 1);
    watcher_done(&watcher);
    relay_free(relay);
}

static const struct kube_resource crds = {"apiextensions.k8s.io/v1", "customresourcedefinitions"};
static char crd_name[64], crd_version[64];
static const struct kube_resource things = {crd_version, "things"};

static void define_things(void)
{
    cluster_do(
        (struct kube_request){.verb = KUBE_CREATE, .resource = &crds},
        "metadata: {name: %s}\n"
        "spec: {group: %s.invalid, scope: Namespaced, names: {kind: Thing, plural: things},\n"
        "  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema:\n"
        "    {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}",
        crd_name, cluster.namespace);
}

static int name_things(void **state)
{
    (void)state;
    snprintf(crd_name, sizeof crd_name, "things.%s.invalid", cluster.namespace);
    snprintf(crd_version, sizeof crd_version, "%s.invalid/v1", cluster.namespace);
    return 0;
}

static int forget_things(void **state)
{
    (void)state;
    json_decref(cluster_must(
        (struct kube_request){.verb = KUBE_DELETE, .resource = &crds, .name = crd_name}, NULL));
    return 0;
}

static void create_thing(const char *name)
{
    cluster_do(request_for(KUBE_CREATE, &things, NULL),
               "{apiVersion: %s, kind: Thing, metadata: {name: %s}}", crd_version, name);
}

static bool watch_has_expired(const char *version)
{
    auto_free char *query = xasprintf("watch=true&timeoutSeconds=1&resourceVersion=%s", version);
    struct kube_request request = request_for(KUBE_GET, &things, NULL);

    request.query = query;
    auto_answer struct answer answer = cluster_call(cluster.kube, request);
    return json_int_at(answer.body, "object.code", 0) == 410;
}

TEST(a_late_kind_is_awaited_and_an_expired_watch_reports_only_the_difference)
{
    struct relay *relay = relay_new();
    struct watcher watcher;

    watch(&watcher, relay_kube(relay), (struct informer_config){.resource = &things});
    run_until(relay_accepted(relay) > 0);
    auto_answer struct answer missing =
        cluster_call(relay_kube(relay), request_for(KUBE_GET, &things, NULL));
    assert_int_equal(missing.status, 404);
    assert_false(informer_synced(watcher.informer));
    define_things();
    run_until(informer_synced(watcher.informer));

    create_thing("changed");
    create_thing("gone");
    create_thing("reborn");
    create_thing("same");
    expect(&watcher, "+changed +gone +reborn +same ");

    relay_set(relay, RELAY_CUT);
    auto_json json_t *last_seen = cluster_must(request_for(KUBE_GET, &things, NULL), NULL);
    touch(&things, "changed");
    touch(&things, "changed");
    erase(&things, "gone");
    erase(&things, "reborn");
    create_thing("reborn");
    /* A change to the definition makes the server forget the kind's history. */
    cluster_do((struct kube_request){.verb = KUBE_MERGE_PATCH, .resource = &crds, .name = crd_name},
               "spec: {names: {categories: [changed]}}");
    run_until(watch_has_expired(json_text_at(last_seen, "metadata.resourceVersion")));

    relay_set(relay, RELAY_PASS);
    expect(&watcher, "-gone ~changed -reborn +reborn ");
    create_thing("later");
    expect(&watcher, "+later ");
    watcher_done(&watcher);
    relay_free(relay);
}

static void on_raw_progress(struct exchange_response *response, void *data)
{
    if (response->ended)
        *(struct exchange_response **)data = response;
}

/* Creates an object from JSON that jansson could not build, and that it cannot read back. */
static void create_unreadable(const char *collection, const char *body)
{
    const struct exchange_request request = {"POST", collection, cluster.credentials.token, body,
                                             "application/json"};
    struct exchange_response *response = NULL;
    struct transport *transport = NULL;
    json_t *reply = NULL;
    struct error err;

    assert_int_equal(
        transport_new(cluster.base, &cluster.credentials, "gpupool-test", &transport, &err), 0);
    struct exchange *exchange = transport_start(transport, &request, on_raw_progress, &response);
    run_until(response);
    if (response->status != 201)
        fail_msg("%s", buffer_text(&response->body));
    assert_int_equal(json_parse(response->body.data, response->body.length, &reply, &err),
                     -EBADMSG);
    exchange_free(exchange);
    transport_free(transport);
}

static void create_claim_with(const char *name, const char *parameter)
{
    auto_free char *collection =
        xasprintf("/apis/resource.k8s.io/v1/namespaces/%s/resourceclaims", cluster.namespace);
    auto_free char *body =
        xasprintf("{\"metadata\":{\"name\":\"%s\"},\"spec\":{\"devices\":{\"config\":"
                  "[{\"opaque\":{\"driver\":\"other.invalid\",\"parameters\":{\"x\":%s}}}]}}}",
                  name, parameter);

    create_unreadable(collection, body);
}

TEST(objects_that_jansson_refuses_stop_neither_watch_nor_list)
{
    static const struct kube_resource claims = {"resource.k8s.io/v1", "resourceclaims"};
    static char deep[6001];
    struct watcher watching, listing;

    watch(&watching, cluster.kube, (struct informer_config){.resource = &claims});
    run_until(informer_synced(watching.informer));
    memset(deep, '[', 3000);
    memset(deep + 3000, ']', 3000);
    create_claim_with("deep", deep);
    create_claim_with("huge", "123456789012345678901234567890");
    create_claim_with("nul", "{\"a\\u0000b\":1}");
    create_claim_with("stray-byte", "\"\xff\"");
    create_claim_with("surrogate", "\"\\ud800\"");
    expect(&watching, "+deep +huge +nul +stray-byte +surrogate ");

    watch(&listing, cluster.kube, (struct informer_config){.resource = &claims});
    expect(&listing, "+deep +huge +nul +stray-byte +surrogate ");
    auto_json json_t *read = cluster_must(request_for(KUBE_GET, &claims, "nul"), NULL);
    assert_string_equal(json_text_at(read, "metadata.name"), "nul");
    watcher_done(&watching);
    watcher_done(&listing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_fill_the_cache_and_the_watch_keeps_it),
        cmocka_unit_test(leaving_a_field_selector_is_a_deletion),
        cmocka_unit_test(a_watch_resumes_after_an_outage_and_skips_what_was_absorbed),
        cmocka_unit_test_setup_teardown(
            a_late_kind_is_awaited_and_an_expired_watch_reports_only_the_difference, name_things,
            forget_things),
        cmocka_unit_test(objects_that_jansson_refuses_stop_neither_watch_nor_list),
    };

    return cmocka_run_group_tests(tests, cluster_setup, cluster_teardown);
}
