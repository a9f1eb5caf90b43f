/* Runs the `exec` plugin of a kubeconfig's user, by which EKS, GKE, AKS and OIDC sign people in. */
#pragma once

#include "lib/codec/json.h"
#include "lib/kube/credentials.h"

/* Waits for the plugin, which may talk to the user, and adds what it gives to `credentials`.
 * `cluster` is that entry of the kubeconfig, and `directory` is where a relative command starts. */
int credential_plugin_run(const json_t *exec, const json_t *cluster, const char *directory,
                          struct credentials *credentials, struct error *err);

/* Adds what a plugin has printed to `credentials`. No message quotes any of it. */
int credential_plugin_read(const struct buffer *output, struct credentials *credentials,
                           struct error *err);
