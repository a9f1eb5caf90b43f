/* kubectl gpupool uninstall */

#include "cli/commands.h"
#include "cli/core/remains.h"
#include "cli/fetch.h"
#include "cli/invocation.h"
#include "cli/terminal.h"
#include "cli/waiting.h"
#include "lib/api/meta_json.h"
#include "lib/api/plurals.h"

#define ADMISSION "admissionregistration.k8s.io/v1"
#define RBAC "rbac.authorization.k8s.io/v1"

static const struct kube_resource deployments = {"apps/v1", "deployments"};

/* In the order in which they go. */
static const struct part_kind {
    const char *kind;
    struct kube_resource resource;
    bool at_home;
} part_kinds[] = {
    {"MutatingWebhookConfiguration", {ADMISSION, "mutatingwebhookconfigurations"}, false},
    {"ValidatingAdmissionPolicyBinding", {ADMISSION, "validatingadmissionpolicybindings"}, false},
    {"ValidatingAdmissionPolicy", {ADMISSION, "validatingadmissionpolicies"}, false},
    {"Namespace", {API_NAMESPACES}, false},
    {"DaemonSet", {"apps/v1", "daemonsets"}, true},
    {"DeviceClass", {"resource.k8s.io/v1", "deviceclasses"}, false},
    {"PriorityClass", {API_PRIORITY_CLASSES}, false},
    {"ClusterRoleBinding", {RBAC, "clusterrolebindings"}, false},
    {"ClusterRole", {RBAC, "clusterroles"}, false},
};

struct clearing_up {
    const struct invocation *invocation;
    char *home;
};

static void add_part(json_t *part, void *remains)
{
    remains_add_part(remains, part);
}

static void add_workload(json_t *workload, void *remains)
{
    remains_add_workload(remains, workload);
}

static int fetch_remains(const struct clearing_up *job, struct remains *remains, struct error *err)
{
    struct session *session = job->invocation->session;

    int result = session_get(session, &deployments, job->home, "gpupool-controller", NULL, err);
    if (result < 0 && result != -ENOENT)
        return result;
    remains->has_controller = result == 0;
    for (size_t i = 0; i < ARRAY_SIZE(part_kinds); i++) {
        const struct listing listing = {
            &part_kinds[i].resource, part_kinds[i].at_home ? job->home : NULL, .labels = OUR_LABEL};

        if (session_list(session, &listing, add_part, remains, err) < 0 && err->code != ENOENT)
            return -err->code;
    }
    return fetch_snapshot_of_any(session, REMAINS_KINDS, &remains->snapshot, err);
}

static int check(const struct clearing_up *job, struct error *err)
{
    static const struct kube_resource workloads[] = {{"apps/v1", "deployments"},
                                                     {"apps/v1", "statefulsets"},
                                                     {"apps/v1", "daemonsets"},
                                                     {"batch/v1", "jobs"},
                                                     {"batch/v1", "cronjobs"}};
    auto_cleanup(remains_done) struct remains remains = {0};
    auto_findings struct findings findings = {0};

    if (fetch_remains(job, &remains, err) < 0)
        return -err->code;
    for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
        if (session_list(job->invocation->session, &(struct listing){.resource = &workloads[i]},
                         add_workload, &remains, err) < 0)
            return -err->code;
    remains_check(&remains, &findings);
    return output_findings(job->invocation->format, &findings, err);
}

/* At once, and only if it still is the object that was looked at. */
static int delete_now(const struct invocation *invocation, const struct kube_resource *resource,
                      const struct meta *meta, struct error *err)
{
    auto_json json_t *options =
        json_build("{si s{ss} so*}", "gracePeriodSeconds", 0, "preconditions", "uid", meta->uid,
                   "dryRun", invocation->dry_run ? json_build("[s]", "All") : NULL);
    const struct kube_request request = {KUBE_DELETE, resource, meta->namespace, meta->name,
                                         .body = options};

    if (invocation->dry_run != DRY_RUN_CLIENT &&
        session_call(invocation->session, &request, NULL, err) < 0)
        return err->code == ENOENT ? 0 : -err->code;
    terminal_line(stderr, "%s %s deleted%s", resource->plural, meta->key,
                  invocation_write_note(invocation));
    return 0;
}

static int delete_part(const struct invocation *invocation, const json_t *part, struct error *err)
{
    auto_cleanup(meta_done) struct meta meta = {0};

    meta_from_json(part, &meta);
    for (size_t i = 0; i < ARRAY_SIZE(part_kinds); i++)
        if (!meta.deleting && text_equal(json_text_at(part, "kind"), part_kinds[i].kind))
            return delete_now(invocation, &part_kinds[i].resource, &meta, err);
    return 0;
}

/* Removes what can go now. Servers stop only after their namespace is deleted, so it takes turns.
 */
static int clear_up(void *data, struct progress *ret, struct error *err)
{
    const struct clearing_up *job = data;
    auto_cleanup(remains_done) struct remains remains = {0};
    const json_t *part;
    size_t going = 0;

    if (fetch_remains(job, &remains, err) < 0)
        return -err->code;
    if (remains.has_controller)
        return error_set(err, EBUSY,
                         "the controller is still installed: run uninstall --check, and then helm "
                         "uninstall in namespace %s",
                         job->home);
    json_each(part, remains.parts) {
        if (!remains_may_remove(&remains, part))
            continue;
        going++;
        if (delete_part(job->invocation, part, err) < 0)
            return -err->code;
    }
    vec_foreach(item, &remains.snapshot.objects[KIND_POD]) {
        const struct pod *pod = *item;

        going += pod->meta.deleting;
        if (remains_is_stuck(&remains, pod) &&
            delete_now(job->invocation, &kind_resources[KIND_POD], &pod->meta, err) < 0)
            return -err->code;
    }
    *ret = going ? (struct progress){PROGRESS_WAITS,
                                     xasprintf("%zu objects are on their way out", going)}
                 : (struct progress){PROGRESS_DONE, NULL};
    return 0;
}

static int uninstall(struct clearing_up *job, struct error *err)
{
    const struct invocation *invocation = job->invocation;
    auto_cleanup(progress_done) struct progress progress = {0};

    if (!invocation->waits)
        return clear_up(job, &progress, err);
    return wait_for("uninstall", invocation->timeout_ms, clear_up, job, err) ?: check(job, err);
}

int uninstall_main(int argc, char **argv, struct error *err)
{
    auto_invocation struct invocation invocation = {0};
    bool only_checks = false;
    const struct flag flags[] = {{"check", NULL,
                                  "Only list what an uninstall would strand, or has left",
                                  .toggle = &only_checks}};
    const struct usage_text usage = {
        "uninstall",
        "With --check, tells whether gpupool can be removed now. Without, it clears up\n"
        "once the controller is gone: the webhook, GPU pods that are stuck in Terminating\n"
        "and, when no GPU pod runs any more, the chart's other objects. It keeps claims,\n"
        "pools and quotas.\n\n"
        "Examples:\n  kubectl gpupool uninstall --check\n  kubectl gpupool uninstall --dry-run",
        .habits = HABIT_DRY_RUN | HABIT_WAIT, .flags = flags, .flag_count = ARRAY_SIZE(flags)};

    int result = invocation_begin(&invocation, &usage, argc, argv, err);
    if (result != 0)
        return result;
    auto_free char *home = NULL;
    if (fetch_home(invocation.session, &home, err) < 0)
        return -err->code;
    struct clearing_up job = {&invocation, home};
    return only_checks ? check(&job, err) : uninstall(&job, err);
}
