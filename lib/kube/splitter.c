#include "lib/kube/splitter.h"

#include <ctype.h>

/* The length of the run at `bytes` that means nothing to the structure, and at least one. */
static size_t run_length(const struct splitter *splitter, const char *bytes, size_t length)
{
    size_t run = 0;

    if (splitter->in_string && !splitter->escaped)
        while (run < length && bytes[run] != '"' && bytes[run] != '\\')
            run++;
    return run ? run : 1;
}

static int track(struct splitter *splitter, char byte, struct error *err)
{
    if (splitter->escaped) {
        splitter->escaped = false;
    } else if (splitter->in_string) {
        splitter->escaped = byte == '\\';
        splitter->in_string = byte != '"';
    } else if (splitter->depth == 0 && byte != '{' && !isspace((unsigned char)byte)) {
        return error_set(err, EBADMSG, "the reply is not a JSON object");
    } else if (byte == '"') {
        splitter->in_string = true;
    } else if (byte == '{' || byte == '[') {
        if (++splitter->depth == 2)
            splitter->in_array = byte == '[';
    } else if (byte == '}' || byte == ']') {
        splitter->depth--;
    }
    return 0;
}

/* Where a byte belongs that led from `old_depth` to the present one. NULL between pieces. */
static struct buffer *destination(struct splitter *splitter, size_t old_depth)
{
    size_t deeper = old_depth > splitter->depth ? old_depth : splitter->depth;

    if (splitter->mode == SPLIT_EVENTS)
        return deeper > 0 ? &splitter->piece : NULL;
    if (!splitter->in_array || old_depth < 2 || splitter->depth < 2)
        return &splitter->envelope;
    return deeper > 2 ? &splitter->piece : NULL;
}

int splitter_feed(struct splitter *splitter, const char *bytes, size_t length,
                  splitter_piece_fn *found, void *data, struct error *err)
{
    const size_t piece_depth = splitter->mode == SPLIT_EVENTS ? 0 : 2;

    for (size_t at = 0, run; at < length; at += run) {
        size_t old_depth = splitter->depth;

        run = run_length(splitter, bytes + at, length - at);
        if (track(splitter, bytes[at], err) < 0)
            return -err->code;
        struct buffer *to = destination(splitter, old_depth);
        if (!to)
            continue;
        if (run > splitter->max_bytes - to->length)
            return error_set(err, EMSGSIZE, "an object is larger than %zu bytes",
                             splitter->max_bytes);
        buffer_append(to, bytes + at, run);

        if (to == &splitter->piece && splitter->depth == piece_depth) {
            auto_buffer struct buffer piece = splitter->piece;
            splitter->piece = (struct buffer){0};
            if (found(piece.data, piece.length, data, err) < 0)
                return -err->code;
        }
    }
    return 0;
}

void splitter_done(struct splitter *splitter)
{
    buffer_done(&splitter->envelope);
    buffer_done(&splitter->piece);
}
