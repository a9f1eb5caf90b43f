/* kubectl gpupool preflight */

#include "cli/commands.h"
#include "cli/core/prerequisites.h"
#include "cli/fetch.h"
#include "cli/probe.h"
#include "lib/api/plurals.h"

struct survey {
    struct snapshot snapshot;
    json_t *version, *nodes, *resource_quotas, *namespace, *probes;
    bool serves_dra;
};

static void survey_done(struct survey *survey)
{
    snapshot_done(&survey->snapshot);
    json_decref(survey->version);
    json_decref(survey->nodes);
    json_decref(survey->resource_quotas);
    json_decref(survey->namespace);
    json_decref(survey->probes);
}

static int take_survey(struct session *session, struct survey *survey, struct error *err)
{
    static const struct kube_resource version = {NULL, "version"};
    static const struct kube_resource quotas = {API_RESOURCE_QUOTAS};
    const struct kube_request any_slice = {KUBE_GET, &kind_resources[KIND_RIVAL_SLICE],
                                           .query = "limit=1"};

    if (session_get(session, &version, NULL, NULL, &survey->version, err) < 0 ||
        session_collect(session, &(struct listing){.resource = &kind_resources[KIND_NODE]},
                        &survey->nodes, err) < 0 ||
        session_collect(session, &(struct listing){.resource = &quotas}, &survey->resource_quotas,
                        err) < 0 ||
        fetch_snapshot_of_any(session, WITH_CARDS | WITH(QUOTA) | WITH(NAMESPACE),
                              &survey->snapshot, err) < 0)
        return -err->code;
    survey->serves_dra = session_call(session, &any_slice, NULL, err) != -ENOENT;

    auto_free char *home = NULL;
    if (fetch_home(session, &home, err) < 0)
        return -err->code;
    int result =
        session_get(session, &kind_resources[KIND_NAMESPACE], NULL, home, &survey->namespace, err);
    return result == -ENOENT ? 0 : result;
}

int preflight_main(int argc, char **argv, struct error *err)
{
    auto_invocation struct invocation invocation = {0};
    auto_cleanup(survey_done) struct survey survey = {0};
    auto_findings struct findings findings = {0};
    const char *image = NULL;
    const struct flag flags[] = {{"probe-image", "IMAGE",
                                  "Also read each node's runtime settings and driver, from a short "
                                  "pod of this image in the namespace. It needs a shell",
                                  .text = &image}};
    const struct usage_text usage = {
        "preflight",
        "Checks that a cluster is ready for gpupool, before or after the install, and says how to "
        "mend\n"
        "what is not. It exits with 1 if it finds a failure.\n\n"
        "Examples:\n  kubectl gpupool preflight\n"
        "  kubectl gpupool preflight --probe-image busybox -n kube-system",
        .habits = HABIT_NAMESPACE, .flags = flags, .flag_count = ARRAY_SIZE(flags)};

    int result = invocation_begin(&invocation, &usage, argc, argv, err);
    if (result != 0)
        return result;
    if (take_survey(invocation.session, &survey, err) < 0 ||
        (image && probe_nodes(&invocation, survey.nodes, image, prerequisites_probe, &survey.probes,
                              &findings, err) < 0))
        return -err->code;

    const struct premises premises = {json_text_at(survey.version, "gitVersion") ?: "of no version",
                                      survey.serves_dra,
                                      &survey.snapshot,
                                      survey.nodes,
                                      survey.resource_quotas,
                                      survey.namespace,
                                      survey.probes};
    prerequisites_check(&premises, &findings);
    return output_findings(invocation.format, &findings, err);
}
