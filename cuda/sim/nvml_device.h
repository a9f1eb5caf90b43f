/* What the files of the simulated libnvidia-ml.so.1 share. */
#pragma once

#include "cuda/nvml_abi.h"
#include "cuda/sim/exports.h"
#include "cuda/sim/node.h"
#include "cuda/sim/page.h"

nvmlReturn_t nvml_check(bool arguments_valid);

/* The same for a call about a card, which may be NULL. This is where injected faults strike. */
nvmlReturn_t nvml_check_card(const struct sim_card *card, bool arguments_valid);

/* A handle is the address of its card. Returns NULL for anything else. */
const struct sim_card *nvml_card(nvmlDevice_t device);

const struct sim_card_file *nvml_file(const struct sim_card *card);
nvmlPciInfo_t nvml_pci_info(int bus);

/* Stores `value` through `output`, if that is given and `condition` holds. */
#define ANSWER(condition, output, value) \
    ANSWER_IF(nvml_check((condition) && (output)), output, value)
#define ANSWER_FOR(card, output, value) ANSWER_IF(nvml_check_card(card, output), output, value)
#define ANSWER_IF(check, output, value)          \
    ({                                           \
        nvmlReturn_t checked = (check);          \
        if (checked == NVML_SUCCESS && (output)) \
            *(output) = (value);                 \
        checked;                                 \
    })
