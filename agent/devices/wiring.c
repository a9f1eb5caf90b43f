#include "agent/devices/wiring.h"

#include <limits.h>
#include <sys/param.h>

#define READ_INTERVAL_MS 60000
#define MAX_NUMA_NODES 1024
#define WORD_BITS (sizeof(unsigned long) * CHAR_BIT)

/* Where a card's active NVLinks lead. */
struct ports {
    int to_switches;
    struct strings remote_bus_ids; /* one for each of the others */
};

static int64_t read_numa_node(const struct nvml *nvml, nvmlDevice_t device)
{
    unsigned long nodes[MAX_NUMA_NODES / WORD_BITS] = {0};

    /* nvmlDeviceGetNumaNodeId is for cards whose own memory is a NUMA node. */
    if (NVML_TRY(nvml, nvmlDeviceGetMemoryAffinity, device, ARRAY_SIZE(nodes), nodes,
                 NVML_AFFINITY_SCOPE_NODE))
        for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
            if (nodes[i])
                return (int64_t)(i * WORD_BITS) + __builtin_ctzl(nodes[i]);
    return -1;
}

static struct ports read_ports(const struct nvml *nvml, nvmlDevice_t device)
{
    struct ports ports = {0};

    for (unsigned int link = 0; link < NVML_NVLINK_MAX_LINKS; link++) {
        nvmlEnableState_t state;
        nvmlIntNvLinkDeviceType_t type;
        nvmlPciInfo_t remote;

        if (!NVML_TRY(nvml, nvmlDeviceGetNvLinkState, device, link, &state) ||
            state != NVML_FEATURE_ENABLED)
            continue;
        if (NVML_TRY(nvml, nvmlDeviceGetNvLinkRemoteDeviceType, device, link, &type) &&
            type == NVML_NVLINK_DEVICE_TYPE_SWITCH)
            ports.to_switches++;
        else if (NVML_TRY(nvml, nvmlDeviceGetNvLinkRemotePciInfo_v2, device, link, &remote))
            *vec_add(&ports.remote_bus_ids) = xstrndup(remote.busId, sizeof remote.busId);
    }
    return ports;
}

static int count_nvlinks(const struct ports *own, const struct ports *peer, const char *peer_bus_id)
{
    int count = MIN(own->to_switches, peer->to_switches);

    vec_foreach(bus_id, &own->remote_bus_ids)
        count += peer_bus_id && strcasecmp(*bus_id, peer_bus_id) == 0;
    return count;
}

/* Two cards can have active links and still not reach each other, as in a divided fabric. */
static bool nvlink_is_barred(const struct nvml *nvml, nvmlDevice_t a, nvmlDevice_t b)
{
    nvmlGpuP2PStatus_t status;

    return NVML_TRY(nvml, nvmlDeviceGetP2PStatus, a, b, NVML_P2P_CAPS_INDEX_NVLINK, &status) &&
           status != NVML_P2P_STATUS_OK && status != NVML_P2P_STATUS_UNKNOWN;
}

static enum link read_pcie_link(const struct nvml *nvml, nvmlDevice_t a, nvmlDevice_t b)
{
    nvmlGpuTopologyLevel_t level;

    if (!NVML_TRY(nvml, nvmlDeviceGetTopologyCommonAncestor, a, b, &level))
        return LINK_UNKNOWN;
    if (level <= NVML_TOPOLOGY_SINGLE)
        return LINK_PCIE_SWITCH;
    if (level <= NVML_TOPOLOGY_MULTIPLE)
        return LINK_PCIE_SWITCHES;
    if (level <= NVML_TOPOLOGY_HOSTBRIDGE)
        return LINK_HOST_BRIDGE;
    return level <= NVML_TOPOLOGY_NODE ? LINK_NUMA_NODE : LINK_SYSTEM;
}

static int read_speed(const struct nvml *nvml, nvmlDevice_t a, nvmlDevice_t b, int nvlinks)
{
    if (nvlinks > 0 && !nvlink_is_barred(nvml, a, b))
        return link_speed_of_nvlinks(nvlinks);
    return (int)read_pcie_link(nvml, a, b);
}

/* Each pair is read once, so the table is symmetric. */
static void read_wiring(const struct nvml *nvml, const nvmlDevice_t *devices, struct gpus *gpus)
{
    auto_free struct ports *ports = xcalloc(gpus->count + 1, sizeof *ports);

    for (size_t a = 0; a < gpus->count; a++) {
        struct gpu *gpu = &gpus->items[a];

        gpu->numa_node = read_numa_node(nvml, devices[a]);
        ports[a] = read_ports(nvml, devices[a]);
        for (size_t b = 0; b < a; b++) {
            int nvlinks = count_nvlinks(&ports[a], &ports[b], gpus->items[b].bus_id);
            uint8_t speed = (uint8_t)read_speed(nvml, devices[a], devices[b], nvlinks);

            *vec_add(&gpu->links) = speed;
            *vec_add(&gpus->items[b].links) = speed;
        }
        *vec_add(&gpu->links) = LINK_UNKNOWN;
    }
    for (size_t i = 0; i < gpus->count; i++)
        strings_done(&ports[i].remote_bus_ids);
}

static bool is_current(const struct wiring *wiring, const struct survey *survey)
{
    if (wiring->gpus.count != survey->cards.count ||
        survey->started_ms - wiring->read_ms >= READ_INTERVAL_MS)
        return false;

    for (size_t i = 0; i < wiring->gpus.count; i++) {
        const struct gpu *then = &wiring->gpus.items[i], *now = &survey->cards.items[i].gpu;
        if (!text_equal(then->uuid, now->uuid) || !text_equal(then->problem, now->problem))
            return false;
    }
    return true;
}

void wiring_fill(struct wiring *wiring, const struct nvml *nvml, const nvmlDevice_t *devices,
                 struct survey *survey)
{
    if (!is_current(wiring, survey)) {
        wiring_done(wiring);
        wiring->read_ms = survey->started_ms;
        vec_foreach(card, &survey->cards)
            *vec_add(&wiring->gpus) = gpu_copy(&card->gpu);
        read_wiring(nvml, devices, &wiring->gpus);
    }

    for (size_t i = 0; i < wiring->gpus.count; i++) {
        struct gpu *gpu = &survey->cards.items[i].gpu;

        gpu->numa_node = wiring->gpus.items[i].numa_node;
        vec_foreach(speed, &wiring->gpus.items[i].links)
            *vec_add(&gpu->links) = *speed;
    }
}

void wiring_done(struct wiring *wiring)
{
    vec_foreach(gpu, &wiring->gpus)
        gpu_done(gpu);
    vec_done(&wiring->gpus);
    wiring->read_ms = 0;
}
