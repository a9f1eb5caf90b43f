/* Kubernetes Events. Recording never blocks or fails: a repeated Event raises its count, an object
 * gets a burst of 25 and then one every 5 minutes, and what cannot be sent is dropped. */
#pragma once

#include "lib/kube/client.h"

struct recorder;

struct event_subject {
    const char *api_version, *kind;
    const char *namespace; /* NULL for a cluster's object */
    const char *name, *uid;
};

enum event_type {
    EVENT_NORMAL,
    EVENT_WARNING
};

struct recorder *recorder_new(struct kube *kube, const char *component);
void recorder_free(struct recorder *recorder); /* accepts NULL */

void recorder_emit(struct recorder *recorder, const struct event_subject *subject,
                   enum event_type type, const char *reason, const char *message);
