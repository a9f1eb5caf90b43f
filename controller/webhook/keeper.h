/* Carries out the rotation of the webhook's identity: in its Secret, in the caBundle fields of its
 * configuration, and on its server. */
#pragma once

#include "lib/kube/client.h"
#include "lib/net/http.h"

struct keeper;

/* Its arguments must outlive it. */
struct keeper *keeper_new(struct kube *kube, const char *namespace, struct http_server *server);
void keeper_free(struct keeper *keeper);

bool keeper_ready(const struct keeper *keeper);
