/* Cuts a stream of JSON into its objects without parsing them, so that a list or a watch of any
 * length needs the memory of one object. The bytes may be divided anywhere. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

enum splitter_mode {
    SPLIT_EVENTS, /* each value at the top level */
    SPLIT_ITEMS,  /* each object in an array that is a field of the top level */
};

/* Set the first two fields, and leave the rest zero. */
struct splitter {
    enum splitter_mode mode;
    size_t max_bytes; /* of one piece, and of the envelope */

    struct buffer envelope; /* for SPLIT_ITEMS: the document, with its arrays emptied */
    struct buffer piece;
    size_t depth;
    bool in_array, in_string, escaped;
};

typedef int splitter_piece_fn(const char *bytes, size_t length, void *data, struct error *err);

/* Calls `found` for each piece that these bytes complete, and stops at its first failure. */
int splitter_feed(struct splitter *splitter, const char *bytes, size_t length,
                  splitter_piece_fn *found, void *data, struct error *err);

void splitter_done(struct splitter *splitter);
