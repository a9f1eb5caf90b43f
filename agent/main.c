#include <malloc.h>

#include "agent/agent.h"
#include "agent/share/lender.h"
#include "lib/base/exposition.h"
#include "lib/base/flags.h"
#include "lib/base/log.h"
#include "lib/net/http.h"
#include "lib/net/loop.h"

/* glibc's first value. Once set it no longer grows, so a large buffer goes back to the system. */
#define MMAP_THRESHOLD_BYTES (128 << 10)

DEFINE_CLEANUP(struct agent *, agent_free)
DEFINE_CLEANUP(struct http_server *, http_server_free)

static int check_settings(const struct settings *settings, struct error *err)
{
    const struct {
        const char *flag, *path;
    } paths[] = {
        {"host-root", settings->driver.host_root},
        {"driver-root", *settings->driver.driver_root ? settings->driver.driver_root : "/"},
        {"kubelet-dir", settings->kubelet_dir},
        {"cdi-dir", settings->cdi_dir},
        {"state-dir", settings->state_dir},
    };

    if (text_empty(settings->node))
        return error_set(err, EINVAL, "--node is required");
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        if (paths[i].path[0] != '/')
            return error_set(err, EINVAL, "--%s: \"%s\" is not an absolute path", paths[i].flag,
                             paths[i].path);
    return 0;
}

/* Returns as flags_parse does. */
static int read_settings(int argc, char **argv, struct settings *settings, struct error *err)
{
    const struct flag flags[] = {
        {"node", "NAME", "this node's name", .text = &settings->node},
        {"kubeconfig", "FILE", "credentials, in place of the pod's", .text = &settings->kubeconfig},
        {"host-root", "DIR", "where the node's root is mounted",
         .text = &settings->driver.host_root},
        {"driver-root", "DIR", "the driver's root on the node; if empty, the usual places",
         .text = &settings->driver.driver_root},
        {"kubelet-dir", "DIR", "the kubelet's directory", .text = &settings->kubelet_dir},
        {"cdi-dir", "DIR", "where the container runtime reads CDI specs",
         .text = &settings->cdi_dir},
        {"state-dir", "DIR", "the agent's own files", .text = &settings->state_dir},
        {"limiter-dir", "DIR", "the limiter to give to containers", .text = &settings->limiter_dir},
        {"remote-dir", "DIR", "the libraries to give to remote clients",
         .text = &settings->remote_dir},
        {"server-dir", "DIR", "where gpupool-server is", .text = &settings->server_dir},
        {"recheck-seconds", "N", "how long a card must go without a fault to take work again",
         .number = &settings->recheck_s, .min = 1, .max = 86400},
        {"spill-deadline-seconds", "N", "how long a claim may take to give back borrowed memory",
         .number = &settings->spill_deadline_s, .min = 1, .max = 240},
        {"keep-free-mib", "N", "RAM that spilling and suspending leave free; 0: do not look",
         .number = &settings->keep_free_mib, .min = 0, .max = INT32_MAX},
        {"health-port", "PORT", "serves /healthz, /readyz and /metrics",
         .number = &settings->health_port, .min = 1, .max = 65535},
        {"tencent-port", "PORT", "serves Tencent GPU Manager's /metric and /usage; 0: nothing does",
         .number = &settings->tencent_port, .min = 0, .max = 65535},
    };
    const struct program program = {
        "gpupool-agent", "Reports a node's GPUs and gives its pods what they were granted.", flags,
        ARRAY_SIZE(flags)};

    int result = flags_parse(&program, argc, argv, err);
    return result != 0 ? result : check_settings(settings, err);
}

static void on_health(struct http_request *request, void *data __attribute__((unused)))
{
    http_reply_text(request, 200, "ok");
}

static void on_ready(struct http_request *request, void *data)
{
    const char *reason = agent_unready_reason(data);
    http_reply_text(request, reason ? 503 : 200, reason ? reason : "ok");
}

static void on_metrics(struct http_request *request, void *data)
{
    auto_buffer struct buffer text = {0};

    agent_metrics(data, &text);
    http_reply(request, 200, EXPOSITION_CONTENT_TYPE, buffer_text(&text), text.length);
}

static void on_tencent_metric(struct http_request *request, void *data)
{
    auto_buffer struct buffer text = {0};

    agent_tencent_metric(data, &text);
    http_reply(request, 200, EXPOSITION_CONTENT_TYPE, buffer_text(&text), text.length);
}

static void on_tencent_usage(struct http_request *request, void *data)
{
    auto_buffer struct buffer text = {0};

    agent_tencent_usage(data, &text);
    http_reply(request, 200, "application/json", buffer_text(&text), text.length);
}

/* Every route is a GET. */
static int listen_on(struct event_base *base, int64_t port, struct http_server **ret,
                     struct error *err)
{
    const struct http_config config = {.port = port, .max_body_bytes = 1024, .max_connections = 64};

    return http_server_new(base, &config, ret, err);
}

static int serve_tencent(struct event_base *base, int64_t port, struct agent *agent,
                         struct http_server **ret, struct error *err)
{
    if (listen_on(base, port, ret, err) < 0)
        return -err->code;
    http_server_route(*ret, HTTP_GET, "/metric", on_tencent_metric, agent);
    http_server_route(*ret, HTTP_GET, "/usage", on_tencent_usage, agent);
    return 0;
}

struct program_state {
    struct loop *loop;
    struct agent *agent;
};

static void on_stopped(void *data)
{
    loop_quit(data);
}

static void on_stop(void *data)
{
    const struct program_state *process = data;
    agent_stop(process->agent, on_stopped, process->loop);
}

static int run(const struct settings *settings, struct error *err)
{
    auto_cleanup(loop_freep) struct loop *loop = loop_new();
    auto_cleanup(agent_freep) struct agent *agent = NULL;
    auto_cleanup(http_server_freep) struct http_server *probes = NULL, *tencent = NULL;

    if (agent_new(loop_base(loop), settings, &agent, err) < 0 ||
        listen_on(loop_base(loop), settings->health_port, &probes, err) < 0 ||
        (settings->tencent_port &&
         serve_tencent(loop_base(loop), settings->tencent_port, agent, &tencent, err) < 0))
        return -err->code;
    http_server_route(probes, HTTP_GET, "/healthz", on_health, NULL);
    http_server_route(probes, HTTP_GET, "/readyz", on_ready, agent);
    http_server_route(probes, HTTP_GET, "/metrics", on_metrics, agent);

    struct program_state process = {loop, agent};
    loop_on_stop(loop, on_stop, &process);
    log_info("gpupool-agent %s serves node %s", GPUPOOL_VERSION, settings->node);
    loop_run(loop);
    return 0;
}

int main(int argc, char **argv)
{
    struct settings settings = {
        .driver = {.host_root = "/", .driver_root = ""},
        .kubelet_dir = "/var/lib/kubelet",
        .cdi_dir = "/var/run/cdi",
        .state_dir = "/var/lib/gpupool",
        .limiter_dir = "/usr/lib/gpupool/limiter",
        .remote_dir = "/usr/lib/gpupool/remote",
        .server_dir = "/usr/bin",
        .recheck_s = 30,
        .spill_deadline_s = LENDER_DEADLINE_S,
        .keep_free_mib = LENDER_KEEP_FREE_MIB,
        .health_port = 8081,
    };
    struct error err;

    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_ARENA_MAX, 1); /* the other threads allocate little */
    int result = read_settings(argc, argv, &settings, &err);
    if (result == 0)
        result = run(&settings, &err);
    if (result < 0)
        log_error("%s", err.message);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
