/* A gRPC client that shares its event loop with the server under test. */
#pragma once

#include <event2/event.h>

#include "lib/base/text.h"

struct grpc_client;

struct grpc_answer {
    bool complete;
    int status; /* -1 if none came */
    char message[128];
    struct buffer body; /* with the prefix of each message */
};

/* It gives the socket's path as :authority, as some kubelets do. */
struct grpc_client *grpc_client_new(struct event_base *base, const char *socket_path);
void grpc_client_free(struct grpc_client *client);

/* Sends `body` as it is. `answer` must outlive the call. */
void grpc_client_send(struct grpc_client *client, const char *method, const void *body,
                      size_t length, struct grpc_answer *answer);

/* The same, with one message's prefix before it. */
void grpc_client_call(struct grpc_client *client, const char *method, const void *message,
                      size_t length, struct grpc_answer *answer);

void grpc_client_wait(struct grpc_client *client, const bool *flag); /* turns the loop */
