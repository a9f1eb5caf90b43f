/* What every object has: its identity, and conditions in its status. */
#pragma once

#include "lib/base/text.h"

#define UID_SIZE 37

struct meta {
    char *key;        /* "namespace/name", or "name" */
    char *namespace;  /* NULL for a cluster's object */
    const char *name; /* within the key */
    char uid[UID_SIZE];
    bool deleting;
    int64_t generation;
    int64_t created_ms;
};

void meta_init(struct meta *meta, const char *namespace, const char *name, const char *uid);
void meta_done(struct meta *meta);

/* The older first. Ties go by key, so that every process agrees. */
int meta_compare_age(const struct meta *a, const struct meta *b);

struct condition {
    char *type, *reason, *message;
    bool status;
    int64_t since_ms; /* when `status` last changed */
};

struct conditions VEC(struct condition);

const struct condition *conditions_find(const struct conditions *conditions, const char *type);
void conditions_add(struct conditions *conditions, const char *type, bool status,
                    const char *reason, const char *message);
void conditions_done(struct conditions *conditions);
