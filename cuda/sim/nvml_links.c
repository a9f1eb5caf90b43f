/* How cards are connected: by one NVLink to each peer or by several to NVSwitches, and by PCIe,
 * with one host bridge for each NUMA node. */

#include <limits.h>

#include "cuda/sim/nvml_device.h"

#define NVSWITCH_BUS 0xc0

/* The minor number of the card at the link's other end, or -1. */
static int peer_on(const struct sim_card *card, unsigned link)
{
    uint64_t peers = card ? card->nvlink_peers : 0;
    for (; peers && link > 0; link--)
        peers &= peers - 1;
    return peers ? __builtin_ctzll(peers) : -1;
}

static nvmlReturn_t check_link(const struct sim_card *card, unsigned link, const void *output)
{
    nvmlReturn_t result = nvml_check_card(card, output && link < NVML_NVLINK_MAX_LINKS);
    if (result != NVML_SUCCESS || link < (unsigned)card->switch_links)
        return result;
    return peer_on(card, link) < 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

static int remote_bus(const struct sim_card *card, unsigned link)
{
    return card->switch_links ? NVSWITCH_BUS : card->pci_bus - card->minor + peer_on(card, link);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t *isActive)
{
    return ANSWER_IF(check_link(nvml_card(device), link, isActive), isActive, NVML_FEATURE_ENABLED);
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci)
{
    const struct sim_card *card = nvml_card(device);
    return ANSWER_IF(check_link(card, link, pci), pci, nvml_pci_info(remote_bus(card, link)));
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t *pNvLinkDeviceType)
{
    const struct sim_card *card = nvml_card(device);
    return ANSWER_IF(check_link(card, link, pNvLinkDeviceType), pNvLinkDeviceType,
                     card->switch_links ? NVML_NVLINK_DEVICE_TYPE_SWITCH
                                        : NVML_NVLINK_DEVICE_TYPE_GPU);
}

static nvmlGpuTopologyLevel_t common_ancestor(const struct sim_card *a, const struct sim_card *b)
{
    if (a == b)
        return NVML_TOPOLOGY_INTERNAL;
    if (a->pcie_peers >> b->minor & 1)
        return NVML_TOPOLOGY_SINGLE;
    return a->numa_node == b->numa_node ? NVML_TOPOLOGY_HOSTBRIDGE : NVML_TOPOLOGY_SYSTEM;
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t device1, nvmlDevice_t device2,
                                                 nvmlGpuTopologyLevel_t *pathInfo)
{
    const struct sim_card *peer = nvml_card(device2);
    const struct sim_card *card = peer ? nvml_card(device1) : NULL;
    return ANSWER_FOR(card, pathInfo, common_ancestor(card, peer));
}

nvmlReturn_t nvmlDeviceGetMemoryAffinity(nvmlDevice_t device, unsigned nodeSetSize,
                                         unsigned long *nodeSet, nvmlAffinityScope_t scope)
{
    _Static_assert(SIM_MAX_CARDS <= sizeof *nodeSet * CHAR_BIT, "the first word has every node");
    const struct sim_card *card = nvml_card(device);
    nvmlReturn_t result =
        nvml_check_card(card, nodeSet && nodeSetSize > 0 && scope <= NVML_AFFINITY_SCOPE_SOCKET);

    for (unsigned i = 0; result == NVML_SUCCESS && nodeSet && i < nodeSetSize; i++)
        nodeSet[i] = i == 0 ? 1UL << card->numa_node : 0;
    return result;
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device1, nvmlDevice_t device2,
                                    nvmlGpuP2PCapsIndex_t p2pIndex, nvmlGpuP2PStatus_t *p2pStatus)
{
    const struct sim_card *card = nvml_card(device1);
    const struct sim_card *peer = nvml_card(device2);
    bool linked = card && peer && cards_are_linked(card, peer);
    return ANSWER_FOR(peer && p2pIndex < NVML_P2P_CAPS_INDEX_UNKNOWN ? card : NULL, p2pStatus,
                      linked ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED);
}
