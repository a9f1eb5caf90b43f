/*
 * A simulated node, as gpupool-sim describes it to the simulated libraries. Its files lie in
 * SIM_STATE_DIR, under the driver root on the node and under / in a container.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cuda/uuid.h"

#define SIM_DRIVER_VERSION "580.0.0"
#define SIM_CUDA_VERSION 13000

#define SIM_STATE_DIR "/run/nvidia-sim"
#define SIM_NODE_FILE SIM_STATE_DIR "/node.v1"
#define SIM_CARD_FILE SIM_STATE_DIR "/card%d.v2"    /* by minor number; see page.h */
#define SIM_NODE_MAGIC UINT64_C(0x3145444f4e4d4953) /* "SIMNODE1" */

#define SIM_MAX_CARDS 64
#define SIM_MAX_NVLINKS 18
#define SIM_MIB (INT64_C(1) << 20)

/* What all simulated cards have in common. */
#define SIM_COMPUTE_MAJOR 8
#define SIM_COMPUTE_MINOR 0
#define SIM_MULTIPROCESSOR_CORES 64

struct sim_card {
    char model[64];
    char uuid[UUID_BYTES];
    int32_t minor;
    int32_t pci_bus;
    int64_t memory_bytes;
    int64_t reserved_bytes; /* the driver's own part of it */
    uint64_t nvlink_peers;  /* a bit for each minor number */
    uint64_t pcie_peers;    /* the same, for those under its PCIe switch */
    int32_t switch_links;   /* its NVLinks to the node's NVSwitches */
    int32_t numa_node;
    int64_t multiprocessors; /* 0 for the default */
    int64_t reserved[15];
};

static inline int card_multiprocessors(const struct sim_card *card)
{
    return card->multiprocessors ? (int)card->multiprocessors : 108;
}

static inline bool cards_are_linked(const struct sim_card *card, const struct sim_card *peer)
{
    return (card->nvlink_peers >> peer->minor & 1) ||
           (card->switch_links > 0 && card->minor != peer->minor);
}

struct sim_node {
    uint64_t magic;
    int64_t card_count;
    int64_t reserved[30];
    struct sim_card cards[SIM_MAX_CARDS];
};

/*
 * Finds the root, the nearest directory above the calling library that holds SIM_NODE_FILE, and
 * reads the cards whose dev/nvidiaN is there. False if no driver is installed. Not thread-safe.
 */
bool sim_node_load(struct sim_node *ret);

/* The root that was last found. */
const char *sim_node_root(void);
