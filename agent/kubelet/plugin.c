#include "agent/kubelet/plugin.h"

#include "agent/kubelet/messages.pb-c.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/codec/json.h"
#include "lib/net/grpc.h"
#include "lib/net/timer.h"

#define REGISTRATION "/pluginregistration.Registration/"
#define DRA "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
#define REPAIR_INTERVAL_MS 5000

struct plugin {
    struct plugin_config config;
    char *directory, *endpoint;
    struct grpc_server *dra, *registration;
    struct timer *repair;
    bool registered;
};

/* One call, which is answered when all its claims are. */
struct batch {
    struct plugin *plugin;
    struct grpc_call *call;
    bool prepare;
    Wire__Claims *request;
    size_t unanswered;
    struct buffer reply; /* messages that are laid end to end merge their repeated fields */
};

struct job {
    struct plugin_claim claim; /* first, so that the job is found from it */
    struct batch *batch;
    struct buffer result;
};

static void pack(const ProtobufCMessage *message, struct buffer *out)
{
    auto_free uint8_t *bytes = xcalloc(protobuf_c_message_get_packed_size(message) + 1, 1);
    buffer_append(out, bytes, protobuf_c_message_pack(message, bytes));
}

static void reply(struct grpc_call *call, const struct buffer *message)
{
    grpc_reply(call, (const uint8_t *)buffer_text(message), message->length);
}

static void batch_release(struct batch *batch)
{
    if (--batch->unanswered > 0)
        return;
    reply(batch->call, &batch->reply);
    wire__claims__free_unpacked(batch->request, NULL);
    buffer_done(&batch->reply);
    free(batch);
}

void plugin_claim_add_device(struct plugin_claim *claim, const char *request, const char *cdi_id)
{
    struct job *job = (struct job *)claim;

    Wire__Device device = WIRE__DEVICE__INIT;
    device.pool = (char *)job->batch->plugin->config.pool;
    device.name = (char *)request;
    device.requests = (char *[]){(char *)request};
    device.cdi_ids = (char *[]){(char *)cdi_id};
    device.n_requests = device.n_cdi_ids = 1;

    Wire__PrepareResult result = WIRE__PREPARE_RESULT__INIT;
    result.devices = (Wire__Device *[]){&device};
    result.n_devices = 1;
    pack(&result.base, &job->result);
}

static void set_failure(struct job *job, const char *failure)
{
    /* The kubelet discards a whole reply for one string that is not UTF-8. */
    auto_json json_t *text = json_text(failure);
    Wire__PrepareResult prepared = WIRE__PREPARE_RESULT__INIT;
    Wire__UnprepareResult unprepared = WIRE__UNPREPARE_RESULT__INIT;
    prepared.error = unprepared.error = (char *)json_string_value(text);

    buffer_done(&job->result);
    pack(job->batch->prepare ? &prepared.base : &unprepared.base, &job->result);
}

void plugin_claim_answer(struct plugin_claim *claim, const char *failure)
{
    struct job *job = (struct job *)claim;
    if (failure)
        set_failure(job, failure);

    Wire__Results__Entry entry = WIRE__RESULTS__ENTRY__INIT;
    entry.uid = (char *)claim->uid;
    entry.result = (ProtobufCBinaryData){job->result.length, (uint8_t *)job->result.data};

    Wire__Results results = WIRE__RESULTS__INIT;
    results.entries = (Wire__Results__Entry *[]){&entry};
    results.n_entries = 1;
    pack(&results.base, &job->batch->reply);

    batch_release(job->batch);
    buffer_done(&job->result);
    free(job);
}

static void batch_start(struct plugin *plugin, struct grpc_call *call, bool prepare,
                        Wire__Claims *request)
{
    if (!request) {
        grpc_fail(call, GRPC_INVALID_ARGUMENT, "the request is not a list of claims");
        return;
    }

    struct batch *batch = xnew(struct batch);
    *batch = (struct batch){.plugin = plugin, .call = call, .prepare = prepare, .request = request};
    batch->unanswered = request->n_claims + 1; /* the one more keeps it until the loop ends */

    for (size_t i = 0; i < request->n_claims; i++) {
        const Wire__Claim *claim = request->claims[i];
        struct job *job = xnew(struct job);
        job->claim = (struct plugin_claim){claim->namespace_name, claim->name, claim->uid};
        job->batch = batch;
        if (prepare)
            plugin->config.prepare(&job->claim, plugin->config.data);
        else
            plugin->config.unprepare(&job->claim, plugin->config.data);
    }
    batch_release(batch);
}

static void on_prepare(struct grpc_call *call, const uint8_t *request, size_t length, void *data)
{
    batch_start(data, call, true, wire__claims__unpack(NULL, length, request));
}

static void on_unprepare(struct grpc_call *call, const uint8_t *request, size_t length, void *data)
{
    batch_start(data, call, false, wire__claims__unpack(NULL, length, request));
}

static void on_get_info(struct grpc_call *call, const uint8_t *request __attribute__((unused)),
                        size_t length __attribute__((unused)), void *data)
{
    const struct plugin *plugin = data;

    Wire__PluginInfo info = WIRE__PLUGIN_INFO__INIT;
    info.type = "DRAPlugin";
    info.name = (char *)plugin->config.driver;
    info.endpoint = plugin->endpoint;
    info.versions = (char *[]){"v1.DRAPlugin"};
    info.n_versions = 1;

    auto_buffer struct buffer message = {0};
    pack(&info.base, &message);
    reply(call, &message);
}

static void on_status(struct grpc_call *call, const uint8_t *request, size_t length, void *data)
{
    struct plugin *plugin = data;

    Wire__RegistrationStatus *status = wire__registration_status__unpack(NULL, length, request);
    if (!status) {
        grpc_fail(call, GRPC_INVALID_ARGUMENT, "the request is not a registration status");
        return;
    }
    plugin->registered = status->registered;
    if (status->registered)
        log_info("registered with the kubelet");
    else
        log_error("the kubelet refused the plugin: %s", status->error);
    wire__registration_status__free_unpacked(status, NULL);
    reply(call, &(struct buffer){0});
}

/* The kubelet dials the endpoint as soon as it sees the registration socket, so that comes last. */
static int listen_on_sockets(struct plugin *plugin, struct error *err)
{
    timer_start(plugin->repair, REPAIR_INTERVAL_MS);
    if (file_make_directories(plugin->directory, 0750, err) < 0 ||
        grpc_server_listen(plugin->dra, err) < 0 ||
        grpc_server_listen(plugin->registration, err) < 0)
        return error_wrap(err, "serve the kubelet");
    return 0;
}

static void on_repair(void *data)
{
    struct error err;
    if (listen_on_sockets(data, &err) < 0)
        log_error("%s", err.message);
}

int plugin_new(struct event_base *base, const struct plugin_config *config, struct plugin **ret,
               struct error *err)
{
    static const struct grpc_method dra_methods[] = {
        {DRA "NodePrepareResources", on_prepare},
        {DRA "NodeUnprepareResources", on_unprepare},
        {0},
    };
    static const struct grpc_method registration_methods[] = {
        {REGISTRATION "GetInfo", on_get_info},
        {REGISTRATION "NotifyRegistrationStatus", on_status},
        {0},
    };
    auto_free char *registration =
        xasprintf("%s/plugins_registry/%s-reg.sock", config->kubelet_dir, config->driver);

    struct plugin *plugin = xnew(struct plugin);
    plugin->config = *config;
    plugin->directory = xasprintf("%s/plugins/%s", config->kubelet_dir, config->driver);
    plugin->endpoint = xasprintf("%s/dra.sock", plugin->directory);
    plugin->dra = grpc_server_new(base, plugin->endpoint, dra_methods, plugin);
    plugin->registration = grpc_server_new(base, registration, registration_methods, plugin);
    plugin->repair = timer_new(base, on_repair, plugin);

    if (listen_on_sockets(plugin, err) < 0) {
        plugin_free(plugin);
        return -err->code;
    }
    *ret = plugin;
    return 0;
}

void plugin_free(struct plugin *plugin)
{
    if (!plugin)
        return;
    timer_free(plugin->repair);
    grpc_server_free(plugin->registration);
    grpc_server_free(plugin->dra);
    free(plugin->endpoint);
    free(plugin->directory);
    free(plugin);
}

bool plugin_registered(const struct plugin *plugin)
{
    return plugin->registered;
}
