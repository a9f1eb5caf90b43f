#include "cuda/sim/install/description.h"

#define MAX_MEMORY_MIB (1 << 20)
#define MAX_MULTIPROCESSORS 500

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

/* Leaves the default in `value` if the field is absent. */
static int read_optional(const json_t *object, const char *name, int64_t min, int64_t max,
                         int64_t *value, struct error *err)
{
    const json_t *field = json_at(object, name);
    return field ? read_number(field, name, min, max, value, err) : 0;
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
    int64_t reserved_mib = 0, multiprocessors = 0;
    if (read_number(json_at(cards, "memoryMiB"), "memoryMiB", 1, MAX_MEMORY_MIB, &memory_mib, err) <
            0 ||
        read_optional(cards, "reservedMiB", 0, memory_mib - 1, &reserved_mib, err) < 0 ||
        read_optional(cards, "multiprocessors", 1, MAX_MULTIPROCESSORS, &multiprocessors, err) < 0)
        return -err->code;

    *ret = (struct sim_card){.memory_bytes = memory_mib * SIM_MIB,
                             .reserved_bytes = reserved_mib * SIM_MIB,
                             .multiprocessors = multiprocessors};
    text_copy(ret->model, sizeof ret->model, model);
    return 0;
}

static int read_group(const json_t *group, const char *name, int64_t card_count, uint64_t *ret,
                      struct error *err)
{
    auto_free char *member_name = xasprintf("a card in %s", name);
    uint64_t members = 0;
    const json_t *member;
    json_each(member, group) {
        int64_t index;
        if (read_number(member, member_name, 0, card_count - 1, &index, err) < 0)
            return -err->code;
        members |= UINT64_C(1) << index;
    }
    if (__builtin_popcountll(members) < 2)
        return error_set(err, EINVAL, "each entry of %s must list two or more cards", name);
    *ret = members;
    return 0;
}

/* Gives each card a bit for each other card that is in a group with it. */
static int read_peers(const json_t *cards, const char *name, int64_t card_count, uint64_t *peers,
                      struct error *err)
{
    const json_t *groups = json_at(cards, name), *group;
    if (groups && !json_is_array(groups))
        return error_set(err, EINVAL, "%s must be a list", name);

    json_each(group, groups) {
        uint64_t members = 0;
        if (read_group(group, name, card_count, &members, err) < 0)
            return -err->code;
        for (int i = 0; i < card_count; i++)
            if (members >> i & 1)
                peers[i] |= members & ~(UINT64_C(1) << i);
    }
    return 0;
}

static int read_wiring(const json_t *cards, struct sim_node *node, struct error *err)
{
    uint64_t nvlink_peers[SIM_MAX_CARDS] = {0}, pcie_peers[SIM_MAX_CARDS] = {0};
    int64_t count = node->card_count, switch_links = 0, numa_nodes = 1;

    if (read_peers(cards, "nvlinks", count, nvlink_peers, err) < 0 ||
        read_peers(cards, "pcieSwitches", count, pcie_peers, err) < 0 ||
        read_optional(cards, "nvswitchLinks", 0, SIM_MAX_NVLINKS, &switch_links, err) < 0 ||
        read_optional(cards, "numaNodes", 1, count, &numa_nodes, err) < 0)
        return -err->code;
    if (switch_links > 0 && json_array_size(json_at(cards, "nvlinks")) > 0)
        return error_set(err, EINVAL, "nvswitchLinks joins all cards, so nvlinks must be left out");

    for (int i = 0; i < count; i++) {
        node->cards[i].nvlink_peers = nvlink_peers[i];
        node->cards[i].pcie_peers = pcie_peers[i];
        node->cards[i].switch_links = (int32_t)switch_links;
        node->cards[i].numa_node = (int32_t)(i * numa_nodes / count);
    }
    return 0;
}

static int read_cards(json_t *cards, const char *node_name, struct sim_node *node,
                      struct error *err)
{
    static const char *const fields[] = {
        "model",        "count",     "memoryMiB",       "reservedMiB", "nvlinks", "nvswitchLinks",
        "pcieSwitches", "numaNodes", "multiprocessors", "renumberBy",  NULL};
    if (check_fields(cards, fields, err) < 0 ||
        read_number(json_at(cards, "count"), "count", 0, SIM_MAX_CARDS, &node->card_count, err) < 0)
        return -err->code;
    if (node->card_count == 0)
        return 0;

    struct sim_card card;
    int64_t shift = 0;
    if (read_card(cards, &card, err) < 0 ||
        read_optional(cards, "renumberBy", 0, node->card_count - 1, &shift, err) < 0)
        return -err->code;
    for (int i = 0; i < node->card_count; i++) {
        card.minor = i;
        card.pci_bus = 0x10 + i;
        make_uuid(node_name, (int)((i + shift) % node->card_count), card.uuid);
        node->cards[i] = card;
    }
    return read_wiring(cards, node, err);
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
