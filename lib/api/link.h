/* How two cards of one node are joined. */
#pragma once

#include <stdint.h>

#include "lib/base/vec.h"

/* From the slowest to the fastest, with the names that nvidia-smi topo -m gives them. */
enum link {
    LINK_UNKNOWN,
    LINK_SYSTEM,        /* SYS: across NUMA nodes */
    LINK_NUMA_NODE,     /* NODE: across the host bridges of one NUMA node */
    LINK_HOST_BRIDGE,   /* PHB */
    LINK_PCIE_SWITCHES, /* PXB */
    LINK_PCIE_SWITCH,   /* PIX */
    LINK_NVLINK,        /* NV1, NV2 and so on: directly, or through NVSwitches */
};

#define LINK_MAX_NVLINKS 99

/* A link's *speed* is a rank, not a rate: its kind, plus one for each NVLink after the first. */
int link_speed_of_nvlinks(int count); /* of 1 or more */
enum link link_kind(int speed);

/* The speeds from one card to each card of its node. To itself it has LINK_UNKNOWN. */
struct links VEC(uint8_t);

/* Such as "X NV12 PHB ?", for the card at position `own`. NULL if no link is known. */
char *links_format(const struct links *links, size_t own);
/* Accepts NULL. A word that it does not know is LINK_UNKNOWN. */
struct links links_parse(const char *text);
