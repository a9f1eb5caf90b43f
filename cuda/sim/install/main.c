/* gpupool-sim: installs the simulated driver on a node, then idles, as a DaemonSet's pod must.
 * With --inject or --record it acts on a card that is already there, and exits. */

#include <signal.h>
#include <sys/stat.h>

#include "cuda/sim/install/control.h"
#include "cuda/sim/install/description.h"
#include "cuda/sim/install/install.h"
#include "lib/base/flags.h"
#include "lib/base/log.h"
#include "lib/codec/yaml.h"

struct options {
    const char *node_name;
    const char *description;
    struct installation where;
    bool once;
    bool plain_files;
    int64_t card;
    const char *fault;
    bool record;
};

static int parse_options(int argc, char **argv, struct options *options, struct error *err)
{
    const struct flag flags[] = {
        {"node-name", "NAME", "This node's name", .text = &options->node_name},
        {"description", "FILE", "The cards of each node, as YAML", .text = &options->description},
        {"library-dir", "DIR", "The simulated libraries", .text = &options->where.library_dir},
        {"driver-root", "DIR", "Where to install the driver", .text = &options->where.driver_root},
        {"cdi-dir", "DIR", "Where to write its CDI spec", .text = &options->where.cdi_dir},
        {"plain-files", NULL, "Make plain files in place of device nodes, which need root",
         .toggle = &options->plain_files},
        {"once", NULL, "Exit after installing", .toggle = &options->once},
        {"inject", "FAULT", "Give an installed card a fault, such as xid=79",
         .text = &options->fault},
        {"record", NULL, "Print who had an installed card's time and memory",
         .toggle = &options->record},
        {"card", "INDEX", "The card for --inject and --record", .number = &options->card,
         .max = SIM_MAX_CARDS - 1},
    };
    const struct program program = {"gpupool-sim", "Installs a simulated NVIDIA driver on a node.",
                                    flags, ARRAY_SIZE(flags)};
    int result = flags_parse(&program, argc, argv, err);
    if (options->plain_files)
        options->where.device_type = S_IFREG;
    if (result == 0 && !options->fault && !options->record && text_empty(options->node_name))
        return error_set(err, EINVAL, "--node-name is required");
    return result;
}

static int install(const struct options *options, struct error *err)
{
    auto_json json_t *document = NULL;
    struct sim_node node;
    if (yaml_load(options->description, &document, err) < 0 ||
        description_resolve(document, options->node_name, &node, err) < 0 ||
        install_driver(&options->where, &node, err) < 0)
        return error_wrap(err, "install the simulated driver");

    if (node.card_count == 0)
        log_info("node %s is described with no cards", options->node_name);
    else
        log_info("installed %d x %s in %s", (int)node.card_count, node.cards[0].model,
                 options->where.driver_root);
    return 0;
}

static int control(struct options *options, struct error *err)
{
    const char *root = options->where.driver_root;
    options->once = true;
    if (options->fault && control_inject(root, (int)options->card, options->fault, err) < 0)
        return -err->code;
    if (!options->record)
        return 0;

    auto_json json_t *record = NULL;
    if (control_read_record(root, (int)options->card, &record, err) < 0)
        return -err->code;
    auto_free char *text = json_format(record);
    puts(text);
    return 0;
}

int main(int argc, char **argv)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    struct options options = {
        .description = "/etc/gpupool-sim/description.yaml",
        .where = {"/usr/lib/gpupool/sim", "/run/nvidia/driver", "/var/run/cdi", S_IFCHR},
    };
    struct error err;
    int result = parse_options(argc, argv, &options, &err);
    if (result == 0)
        result =
            options.fault || options.record ? control(&options, &err) : install(&options, &err);
    if (result < 0) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }

    /* The driver stays when we go, since running pods use it. */
    if (result == 0 && !options.once)
        sigwait(&stop, &(int){0});
    return EXIT_SUCCESS;
}
