/* An informer's objects, and the rule that orders its three sources: lists, the watch, and replies
 * to our own requests. Of two states of a name, the one with the greater resourceVersion holds.
 * No I/O. */
#pragma once

#include "lib/kube/informer.h"

/* Set `config`, which is borrowed, and leave the rest zero. */
struct store {
    const struct informer_config *config;
    struct map objects;
    struct map stamps; /* the UID and version of each object */
    struct map staged; /* the list so far */
    int64_t position;  /* every change up to this version has been seen */
};

void store_done(struct store *store);

/* The resourceVersion of an object or a list, or 0 if it has none that is a number. */
int64_t store_version_of(const json_t *object);

/* From the watch. Each returns false, and does nothing, if the object lacks a name or a version;
 * a bookmark needs no name. */
bool store_update(struct store *store, const json_t *object);
bool store_delete(struct store *store, const json_t *object);
bool store_bookmark(struct store *store, const json_t *object);

/* From a list. What is staged has no effect until the whole list is committed. */
bool store_stage(struct store *store, const json_t *object);
void store_commit(struct store *store, int64_t list_version);
void store_discard(struct store *store);

/* From a reply. See informer_absorb. */
void store_absorb(struct store *store, const json_t *object);
