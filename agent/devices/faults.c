#include "agent/devices/faults.h"

/* So that a program that faults without pause cannot keep the thread here. */
#define MAX_EVENTS_AT_ONCE 1024

/* A bad address, an illegal instruction, a kernel that was killed or ran too long, and the like. */
static const unsigned long long programs_own_xids[] = {13, 31, 43, 45, 68, 109};

static const struct {
    unsigned long long xid;
    const char *meaning;
} meanings[] = {
    {48, "uncorrectable ECC error"},  {74, "NVLink error"},
    {79, "fell off the bus"},         {94, "contained memory error"},
    {95, "uncontained memory error"},
};

/* NULL if the card is not to blame. */
static char *describe_xid(unsigned long long xid)
{
    for (size_t i = 0; i < ARRAY_SIZE(programs_own_xids); i++)
        if (xid == programs_own_xids[i])
            return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
        if (xid == meanings[i].xid)
            return xasprintf("Xid %llu (%s)", xid, meanings[i].meaning);
    return xasprintf("Xid %llu", xid);
}

static unsigned int recovery_action(const struct nvml *nvml, nvmlDevice_t device)
{
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_GET_GPU_RECOVERY_ACTION};
    bool known = NVML_TRY(nvml, nvmlDeviceGetFieldValues, device, 1, &field) &&
                 field.nvmlReturn == NVML_SUCCESS;

    return known ? field.value.uiVal : NVML_GPU_RECOVERY_ACTION_NONE;
}

int faults_check_card(const struct nvml *nvml, nvmlDevice_t device, struct card *card,
                      struct error *err)
{
    unsigned int corrected, uncorrected, pending, failed;
    unsigned long long ecc_errors;
    nvmlEnableState_t retiring;

    if (NVML_TRY(nvml, nvmlDeviceGetTotalEccErrors, device, NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
                 NVML_VOLATILE_ECC, &ecc_errors) &&
        ecc_errors <= INT64_MAX)
        card->ecc_errors = (int64_t)ecc_errors;

    /* A remapping that is merely pending does not affect new work. */
    if (NVML_TRY(nvml, nvmlDeviceGetRemappedRows, device, &corrected, &uncorrected, &pending,
                 &failed) &&
        failed)
        return error_set(err, EIO, "a bad row of its memory could not be remapped");
    if (NVML_TRY(nvml, nvmlDeviceGetRetiredPagesPendingStatus, device, &retiring) &&
        retiring == NVML_FEATURE_ENABLED)
        return error_set(err, EIO,
                         "a bad page of its memory is not yet retired, which takes a reboot");

    switch (recovery_action(nvml, device)) {
    case NVML_GPU_RECOVERY_ACTION_NONE:
        return 0;
    case NVML_GPU_RECOVERY_ACTION_NODE_REBOOT:
        return error_set(err, EIO, "the driver asks for a reboot of the node");
    case NVML_GPU_RECOVERY_ACTION_DRAIN_P2P:
        return error_set(err, EIO, "the driver asks for an end to its peer traffic");
    default:
        return error_set(err, EIO, "the driver asks for a reset of the card");
    }
}

static void drop_set(struct faults *faults, const struct nvml *nvml)
{
    if (faults->set && nvml->nvmlEventSetFree)
        nvml->nvmlEventSetFree(faults->set);
    faults->set = NULL;
    vec_foreach(watch, &faults->watches)
        watch->device = NULL;
}

static bool note_event(struct faults *faults, const nvmlEventData_t *event)
{
    vec_foreach(watch, &faults->watches) {
        if (watch->device && watch->device == event->device && !watch->fault) {
            watch->fault = describe_xid(event->eventData);
            return watch->fault != NULL;
        }
    }
    return false;
}

bool faults_poll(struct faults *faults, const struct nvml *nvml)
{
    bool news = false;

    for (int i = 0; faults->set && i < MAX_EVENTS_AT_ONCE; i++) {
        nvmlEventData_t event;
        nvmlReturn_t result = nvml->nvmlEventSetWait_v2(faults->set, &event, 0);

        if (result == NVML_ERROR_TIMEOUT)
            break;
        if (result != NVML_SUCCESS) {
            /* One lost card can fail the whole set. The next survey makes one without it. */
            drop_set(faults, nvml);
            return news || result == NVML_ERROR_GPU_IS_LOST;
        }
        if (event.eventType == nvmlEventTypeXidCriticalError)
            news |= note_event(faults, &event);
    }
    return news;
}

static struct watch *watch_of(struct faults *faults, const char *uuid)
{
    vec_foreach(watch, &faults->watches)
        if (text_equal(watch->uuid, uuid))
            return watch;

    struct watch *watch = vec_add(&faults->watches);
    watch->uuid = xstrdup(uuid);
    return watch;
}

void faults_collect(struct faults *faults, const struct nvml *nvml, const nvmlDevice_t *devices,
                    struct survey *survey)
{
    faults_poll(faults, nvml);
    if (!faults->set && nvml->nvmlEventSetWait_v2 &&
        !NVML_TRY(nvml, nvmlEventSetCreate, &faults->set))
        faults->set = NULL;

    /* A card that comes back is registered anew. */
    vec_foreach(watch, &faults->watches)
        if (!survey_find(survey, watch->uuid))
            watch->device = NULL;

    for (size_t i = 0; i < survey->cards.count; i++) {
        struct card *card = &survey->cards.items[i];
        struct watch *watch = watch_of(faults, card->gpu.uuid);

        card->fault = take(watch->fault);
        if (faults->set && watch->device != devices[i] &&
            NVML_TRY(nvml, nvmlDeviceRegisterEvents, devices[i], nvmlEventTypeXidCriticalError,
                     faults->set))
            watch->device = devices[i];
    }
}

void faults_detach(struct faults *faults, const struct nvml *nvml)
{
    faults_poll(faults, nvml);
    drop_set(faults, nvml);
}

void faults_done(struct faults *faults)
{
    vec_foreach(watch, &faults->watches) {
        free(watch->uuid);
        free(watch->fault);
    }
    vec_done(&faults->watches);
}
