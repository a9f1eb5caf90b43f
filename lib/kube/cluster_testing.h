/* For tests against the API server that KUBECONFIG names. They fail when there is none. */
#pragma once

#include "lib/base/testing.h"
#include "lib/kube/client.h"
#include "lib/kube/credentials.h"

extern struct test_cluster {
    struct event_base *base;
    struct kube *kube;
    struct credentials credentials;
    char namespace[32]; /* the test program's own */
    char directory[64]; /* for its files */
} cluster;

extern const struct kube_resource config_maps;

/* For cmocka_run_group_tests. */
int cluster_setup(void **state);
int cluster_teardown(void **state);

/* Turns the loop until the condition holds, and fails the test after a minute. */
#define run_until(condition)                                        \
    for (int64_t give_up_ms = cluster_deadline_ms(); !(condition);) \
    cluster_turn(give_up_ms, #condition)

int64_t cluster_deadline_ms(void);
void cluster_turn(int64_t give_up_ms, const char *awaited);

/* A reply that outlives its callback. Pass `answer_keep` and an empty answer to kube_send. */
struct answer {
    int calls, status;
    json_t *body;
    char message[512];
};

void answer_keep(const struct kube_reply *reply, void *answer);
void answer_done(struct answer *answer);
#define auto_answer auto_cleanup(answer_done)

struct answer cluster_call(struct kube *kube, struct kube_request request);

/* Makes a request that must succeed, with a body in YAML or none, and returns the reply's body. */
json_t *cluster_must(struct kube_request request, const char *yaml);

/* The same for a caller that has no use for the body, with printf's formatting. */
void cluster_do(struct kube_request request, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A request in the test's namespace. */
struct kube_request request_for(enum kube_verb verb, const struct kube_resource *resource,
                                const char *name);

/* A kubeconfig's entries for the cluster and for our user, to be changed and passed on. */
json_t *cluster_entry(void);
json_t *cluster_user(void);
struct kube *cluster_connect(json_t *entry, json_t *user); /* takes both */
