/* Reads the credentials of a kubeconfig's current context. Ways to sign in that we lack, such as
 * exec plugins, are refused with ENOTSUP rather than ignored. */
#pragma once

#include "lib/kube/credentials.h"

int kubeconfig_load(const char *path, struct credentials *ret, struct error *err);

/* Takes paths joined by ":" and merges the files as kubectl does: a missing one is skipped, and the
 * first to name a cluster, user, context or current context wins. */
int kubeconfig_load_list(const char *paths, struct credentials *ret, struct error *err);
