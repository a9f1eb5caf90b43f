#include "cuda/sim/install/description.h"

#define MAX_MEMORY_MIB (1 << 20)

static int check_fields(json_t *object, const char *const *known, struct error *err)
{
    if (!json_is_object(object))
        return error_set(err, EINVAL, "must be a map");
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        const char *const *field = known;
        while (*field && !text_equal(*field, key))
            field++;
        if (!*field)
            return error_set(err, EINVAL, "unknown field \"%s\"", key);
    }
    return 0;
}

static int read_number(const json_t *value, const char *name, int64_t min, int64_t max,
                       int64_t *ret, struct error *err)
{
    *ret = json_integer_value(value);
    if (!json_is_integer(value) || *ret < min || *ret > max)
        return error_set(err, EINVAL, "%s must be a whole number from %lld to %lld", name,
                         (long long)min, (long long)max);
    return 0;
}

/* FNV-1a, carried on from byte to byte, with the version and variant bits of a random UUID. */
static void make_uuid(const char *node_name, int index, char *uuid)
{
    auto_free char *seed = xasprintf("%d/%s", index, node_name);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (int i = 0; i < UUID_BYTES; i++) {
        for (const char *c = seed; *c; c++)
            hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
        uuid[i] = (char)(hash >> 32);
    }
    uuid[6] = (char)((uuid[6] & 0x0f) | 0x40);
    uuid[8] = (char)((uuid[8] & 0x3f) | 0x80);
}

/* What the node's cards have in common. */
static int read_card(const json_t *cards, struct sim_card *ret, struct error *err)
{
    const char *model = json_text_at(cards, "model");
    if (text_empty(model) || strlen(model) >= sizeof ret->model)
        return error_set(err, EINVAL, "model must have 1 to %zu characters", sizeof ret->model - 1);

    int64_t memory_mib;
    int64_t reserved_mib = 0;
    const json_t *reserved = json_at(cards, "reservedMiB");
    if (read_number(json_at(cards, "memoryMiB"), "memoryMiB", 1, MAX_MEMORY_MIB, &memory_mib, err) <
            0 ||
        (reserved &&
         read_number(reserved, "reservedMiB", 0, memory_mib - 1, &reserved_mib, err) < 0))
        return -err->code;

    *ret = (struct sim_card){.memory_bytes = memory_mib * SIM_MIB,
                             .reserved_bytes = reserved_mib * SIM_MIB};
    text_copy(ret->model, sizeof ret->model, model);
    return 0;
}

/* Links each card of the group to each other. */
static int read_link_group(const json_t *group, struct sim_node *node, struct error *err)
{
    uint64_t members = 0;
    const json_t *member;
    json_each(member, group) {
        int64_t index;
        if (read_number(member, "a card in nvlinks", 0, node->card_count - 1, &index, err) < 0)
            return -err->code;
        members |= UINT64_C(1) << index;
    }
    if (__builtin_popcountll(members) < 2)
        return error_set(err, EINVAL, "each entry of nvlinks must list two or more cards");

    for (int i = 0; i < node->card_count; i++)
        if (members >> i & 1)
            node->cards[i].nvlink_peers |= members & ~(UINT64_C(1) << i);
    return 0;
}

static int read_cards(json_t *cards, const char *node_name, struct sim_node *node,
                      struct error *err)
{
    static const char *const fields[] = {"model",       "count",   "memoryMiB",
                                         "reservedMiB", "nvlinks", NULL};
    if (check_fields(cards, fields, err) < 0 ||
        read_number(json_at(cards, "count"), "count", 0, SIM_MAX_CARDS, &node->card_count, err) < 0)
        return -err->code;
    if (node->card_count == 0)
        return 0;

    struct sim_card card;
    if (read_card(cards, &card, err) < 0)
        return -err->code;
    for (int i = 0; i < node->card_count; i++) {
        card.minor = i;
        card.pci_bus = 0x10 + i;
        make_uuid(node_name, i, card.uuid);
        node->cards[i] = card;
    }

    const json_t *links = json_at(cards, "nvlinks");
    if (links && !json_is_array(links))
        return error_set(err, EINVAL, "nvlinks must be a list");
    const json_t *group;
    json_each(group, links)
        if (read_link_group(group, node, err) < 0)
            return -err->code;
    return 0;
}

int description_resolve(json_t *document, const char *node_name, struct sim_node *ret,
                        struct error *err)
{
    static const char *const fields[] = {"nodes", "default", NULL};
    if (check_fields(document, fields, err) < 0)
        return error_wrap(err, "the description");

    json_t *own = json_object_get(json_at(document, "nodes"), node_name);
    json_t *cards = own ? own : json_at(document, "default");
    bool none =
        !cards || json_is_null(cards) || (json_is_object(cards) && !json_object_size(cards));

    struct sim_node node = {.magic = SIM_NODE_MAGIC};
    if (!none && read_cards(cards, node_name, &node, err) < 0)
        return own ? error_wrap(err, "nodes.%s", node_name) : error_wrap(err, "default");
    *ret = node;
    return 0;
}
