#include "lib/kube/recorder.h"

#include "lib/kube/cluster_testing.h"

static const struct kube_resource events = {"v1", "events"};

/* The subject's only Event, if its count is as given; otherwise NULL. */
static json_t *find_event(const struct event_subject *subject, int64_t count)
{
    auto_free char *query = xasprintf("fieldSelector=involvedObject.name%%3D%s", subject->name);
    auto_json json_t *list = cluster_must(
        (struct kube_request){.resource = &events,
                              .namespace = subject->namespace ? subject->namespace : "default",
                              .query = query},
        NULL);
    json_t *event = json_array_get(json_at(list, "items"), 0);

    assert_in_range(json_array_size(json_at(list, "items")), 0, 1);
    return json_int_at(event, "count", 0) == count ? json_incref(event) : NULL;
}

static json_t *await_event(const struct event_subject *subject, int64_t count)
{
    json_t *event = NULL;

    run_until((event = find_event(subject, count)));
    return event;
}

static void delete_event(const json_t *event)
{
    json_decref(
        cluster_must((struct kube_request){.verb = KUBE_DELETE,
                                           .resource = &events,
                                           .namespace = json_text_at(event, "metadata.namespace"),
                                           .name = json_text_at(event, "metadata.name")},
                     NULL));
}

TEST(repeats_raise_the_count_even_after_the_event_expired)
{
    const struct event_subject pod = {"v1", "Pod", cluster.namespace, "trainer", "uid-1"};
    struct recorder *recorder = recorder_new(cluster.kube, "gpupool-test");

    recorder_emit(recorder, &pod, EVENT_WARNING, "Waiting", "no card has room");
    auto_json json_t *event = await_event(&pod, 1);
    assert_string_equal(json_text_at(event, "type"), "Warning");
    assert_string_equal(json_text_at(event, "reason"), "Waiting");
    assert_string_equal(json_text_at(event, "message"), "no card has room");
    assert_string_equal(json_text_at(event, "involvedObject.uid"), "uid-1");
    assert_string_equal(json_text_at(event, "source.component"), "gpupool-test");

    recorder_emit(recorder, &pod, EVENT_WARNING, "Waiting", "no card has room");
    recorder_emit(recorder, &pod, EVENT_WARNING, "Waiting", "no card has room");
    json_decref(await_event(&pod, 3));

    delete_event(event);
    recorder_emit(recorder, &pod, EVENT_WARNING, "Waiting", "no card has room");
    json_decref(await_event(&pod, 4));
    recorder_free(recorder);
}

TEST(a_cluster_object_with_the_longest_name_and_any_message_gets_its_event)
{
    auto_free char *name = xasprintf("%s%0232d", cluster.namespace, 0);
    auto_free char *message = xasprintf("\xff%5000s", "");
    const struct event_subject node = {"v1", "Node", NULL, name, NULL};
    struct recorder *recorder = recorder_new(cluster.kube, "gpupool-test");

    recorder_emit(recorder, &node, EVENT_NORMAL, "Found", message);
    auto_json json_t *event = await_event(&node, 1);
    delete_event(event);
    assert_string_equal(json_text_at(event, "type"), "Normal");
    assert_int_equal(json_string_length(json_at(event, "message")), 1024);
    recorder_free(recorder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_raise_the_count_even_after_the_event_expired),
        cmocka_unit_test(a_cluster_object_with_the_longest_name_and_any_message_gets_its_event),
    };

    return cmocka_run_group_tests(tests, cluster_setup, cluster_teardown);
}
