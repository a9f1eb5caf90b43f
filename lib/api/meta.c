#include "lib/api/meta.h"

void meta_init(struct meta *meta, const char *namespace, const char *name, const char *uid)
{
    name = name ? name : "";
    *meta = (struct meta){0};
    if (text_empty(namespace)) {
        meta->key = xstrdup(name);
        meta->name = meta->key;
    } else {
        meta->key = xasprintf("%s/%s", namespace, name);
        meta->namespace = xstrdup(namespace);
        meta->name = meta->key + strlen(namespace) + 1;
    }
    text_copy(meta->uid, sizeof meta->uid, uid);
}

void meta_done(struct meta *meta)
{
    free(meta->key);
    free(meta->namespace);
}

int meta_compare_age(const struct meta *a, const struct meta *b)
{
    if (a->created_ms != b->created_ms)
        return a->created_ms < b->created_ms ? -1 : 1;
    return strcmp(a->key, b->key);
}

const struct condition *conditions_find(const struct conditions *conditions, const char *type)
{
    vec_foreach(condition, conditions)
        if (text_equal(condition->type, type))
            return condition;
    return NULL;
}

void conditions_add(struct conditions *conditions, const char *type, bool status,
                    const char *reason, const char *message)
{
    *vec_add(conditions) = (struct condition){
        .type = xstrdup(type),
        .status = status,
        .reason = xstrdup(reason),
        .message = xstrdup(message),
    };
}

void conditions_done(struct conditions *conditions)
{
    vec_foreach(condition, conditions) {
        free(condition->type);
        free(condition->reason);
        free(condition->message);
    }
    vec_done(conditions);
}
