/* The kubelet's DRA plugin: registration, NodePrepareResources and NodeUnprepareResources. */
#pragma once

#include <event2/event.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

struct plugin;

/* One ResourceClaim of a call. It must get one answer, now or later, and is valid until then. The
 * names are as the kubelet sent them, unchecked. */
struct plugin_claim {
    const char *namespace, *name, *uid;
};

/* Everything in it must outlive the plugin. */
struct plugin_config {
    const char *driver, *kubelet_dir;
    const char *pool;
    void (*prepare)(struct plugin_claim *claim, void *data);
    void (*unprepare)(struct plugin_claim *claim, void *data);
    void *data;
};

/* The kubelet finds the plugin by its sockets, also when it restarts. If they are removed, they are
 * made again within a few seconds. */
int plugin_new(struct event_base *base, const struct plugin_config *config, struct plugin **ret,
               struct error *err);
void plugin_free(struct plugin *plugin); /* answer every claim first; accepts NULL */

bool plugin_registered(const struct plugin *plugin);

/* Adds to the answer to a Prepare a device that is named as its request. */
void plugin_claim_add_device(struct plugin_claim *claim, const char *request, const char *cdi_id);

void plugin_claim_answer(struct plugin_claim *claim, const char *failure); /* NULL for success */
