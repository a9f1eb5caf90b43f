/* Our CDI specs, from which the container runtime learns what to add to a container. There is one
 * for each handle, with a device for each claim. */
#pragma once

#include "lib/codec/json.h"

/* The device's full name. The kubelet keeps it across restarts, so its form must never change. */
char *cdi_device_id(const char *handle_uid, const char *claim_uid);

/* `edits` maps each claim's UID to its containerEdits. The runtime never sees half a spec. */
int cdi_write(const char *directory, const char *handle_uid, json_t *edits, struct error *err);

int cdi_remove(const char *directory, const char *handle_uid, struct error *err);

/* Removes our specs but those of these handles, and whatever an interrupted write has left. */
int cdi_sweep(const char *directory, const struct strings *handle_uids, struct error *err);
