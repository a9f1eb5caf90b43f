/* What NVML says of a card's faults: counts, and events. */

#include <stdlib.h>
#include <unistd.h>

#include "cuda/sim/nvml_device.h"

#define POLL_US 5000
#define EVENT_TYPES                                                   \
    (nvmlEventTypeXidCriticalError | nvmlEventTypeDoubleBitEccError | \
     nvmlEventTypeSingleBitEccError)

struct nvmlEventSet_st {
    struct watch {
        const struct sim_card *card;
        uint64_t types;
        int64_t xids_seen;
        int64_t ecc_errors_seen;
    } watches[SIM_MAX_CARDS]; /* by minor number */
};

static const struct sim_faults *faults_of(const struct sim_card *card)
{
    return &nvml_file(card)->page->faults;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t errorType,
                                         nvmlEccCounterType_t counterType,
                                         unsigned long long *eccCounts)
{
    const struct sim_card *card = nvml_card(device);
    if (errorType >= NVML_MEMORY_ERROR_TYPE_COUNT || counterType >= NVML_ECC_COUNTER_TYPE_COUNT)
        return nvml_check(false);
    return ANSWER_FOR(card, eccCounts,
                      errorType == NVML_MEMORY_ERROR_TYPE_UNCORRECTED
                          ? (uint64_t)faults_of(card)->ecc_errors
                          : 0);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values)
{
    const struct sim_card *card = nvml_card(device);
    nvmlReturn_t result = nvml_check_card(card, values);

    for (int i = 0; result == NVML_SUCCESS && values && i < valuesCount; i++) {
        bool known = values[i].fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION;
        values[i].nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        values[i].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        values[i].value.uiVal = known && faults_of(card)->needs_reset
                                    ? NVML_GPU_RECOVERY_ACTION_GPU_RESET
                                    : NVML_GPU_RECOVERY_ACTION_NONE;
    }
    return result;
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(nvmlDevice_t device, unsigned long long *eventTypes)
{
    return ANSWER_FOR(nvml_card(device), eventTypes, EVENT_TYPES);
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    nvmlReturn_t result = ANSWER(true, set, calloc(1, sizeof **set));
    return result == NVML_SUCCESS && set && !*set ? NVML_ERROR_MEMORY : result;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    nvmlReturn_t result = nvml_check(set);
    free(set);
    return result;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long eventTypes,
                                      nvmlEventSet_t set)
{
    const struct sim_card *card = nvml_card(device);
    nvmlReturn_t result = nvml_check_card(card, set);
    if (result != NVML_SUCCESS || !set)
        return result;
    if (eventTypes & ~(uint64_t)EVENT_TYPES)
        return NVML_ERROR_NOT_SUPPORTED;

    struct watch *watch = &set->watches[card->minor];
    if (!watch->card)
        *watch = (struct watch){card, 0, faults_of(card)->xid_count, faults_of(card)->ecc_errors};
    watch->types |= eventTypes;
    return NVML_SUCCESS;
}

static bool take_event(struct watch *watch, nvmlEventData_t *ret)
{
    const struct sim_faults *faults = faults_of(watch->card);
    *ret = (nvmlEventData_t){(nvmlDevice_t)watch->card, 0, 0, UINT32_MAX, UINT32_MAX};
    watch->xids_seen = sim_max(watch->xids_seen, faults->xid_count - SIM_XIDS_KEPT);
    int64_t entry = faults->xids[(uint64_t)watch->xids_seen % SIM_XIDS_KEPT];
    if ((watch->types & nvmlEventTypeXidCriticalError) && entry >> 32 == watch->xids_seen + 1) {
        watch->xids_seen++;
        ret->eventType = nvmlEventTypeXidCriticalError;
        ret->eventData = (uint32_t)entry;
    } else if ((watch->types & nvmlEventTypeDoubleBitEccError) &&
               watch->ecc_errors_seen < faults->ecc_errors) {
        watch->ecc_errors_seen++;
        ret->eventType = nvmlEventTypeDoubleBitEccError;
    }
    return ret->eventType != 0;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned timeoutms)
{
    const int64_t deadline_ns = sim_now_ns() + timeoutms * (SIM_SECOND_NS / 1000);
    nvmlReturn_t result = nvml_check(set && data);
    while (result == NVML_SUCCESS && set && data) {
        for (struct watch *watch = set->watches; watch < set->watches + SIM_MAX_CARDS; watch++)
            if (watch->card && take_event(watch, data))
                return NVML_SUCCESS;
        if (sim_now_ns() >= deadline_ns)
            return NVML_ERROR_TIMEOUT;
        usleep(POLL_US);
    }
    return result;
}
SAME_AS(nvmlEventSetWait, nvmlEventSetWait_v2);
