/* How cards are connected: one NVLink to each peer, and otherwise through one host bridge. */

#include "cuda/sim/nvml_device.h"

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
    return result == NVML_SUCCESS && peer_on(card, link) < 0 ? NVML_ERROR_NOT_SUPPORTED : result;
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
    return ANSWER_IF(check_link(card, link, pci), pci,
                     nvml_pci_info(card->pci_bus - card->minor + peer_on(card, link)));
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t device1, nvmlDevice_t device2,
                                                 nvmlGpuTopologyLevel_t *pathInfo)
{
    return ANSWER_FOR(nvml_card(device2) ? nvml_card(device1) : NULL, pathInfo,
                      device1 == device2 ? NVML_TOPOLOGY_INTERNAL : NVML_TOPOLOGY_HOSTBRIDGE);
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
