/* What NVML says of who uses a card. Utilisation is that of the last whole period, so it lags. */

#include "cuda/sim/nvml_device.h"

static int64_t last_period(void)
{
    return sim_now_ns() / SIM_PERIOD_NS - 1;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    const struct sim_card *card = nvml_card(device);
    return ANSWER_FOR(
        card, utilization,
        (nvmlUtilization_t){
            .gpu = sim_usage_percent(&nvml_file(card)->page->timeline.usage, last_period())});
}

/* Leaves in the census only the processes that have a context. */
static void list_processes(const struct sim_card *card, struct sim_record *ret)
{
    sim_card_census(nvml_file(card), ret);
    int listed = 0;
    for (int i = 0; i < ret->count; i++)
        if (ret->processes[i].contexts > 0)
            ret->processes[listed++] = ret->processes[i];
    ret->count = listed;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos)
{
    const struct sim_card *card = nvml_card(device);
    nvmlReturn_t result = nvml_check_card(card, infoCount && (infos || *infoCount == 0));
    if (result != NVML_SUCCESS || !infoCount)
        return result;

    struct sim_record census;
    list_processes(card, &census);
    unsigned room = *infoCount;
    *infoCount = (unsigned)census.count;
    if (room < *infoCount)
        return NVML_ERROR_INSUFFICIENT_SIZE;

    for (int i = 0; infos && i < census.count; i++)
        infos[i] = (nvmlProcessInfo_t){
            .pid = (unsigned)census.processes[i].pid,
            .usedGpuMemory = (uint64_t)census.processes[i].bytes,
            .gpuInstanceId = UINT32_MAX,
            .computeInstanceId = UINT32_MAX,
        };
    return NVML_SUCCESS;
}
SAME_AS(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);

/* When the period ended, by the wall clock. It is rounded so that each asker gets the same. */
static uint64_t stamp_us(int64_t period)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t lead_ns = wall.tv_sec * SIM_SECOND_NS + wall.tv_nsec - sim_now_ns();
    return (uint64_t)((period + 1 + lead_ns / SIM_PERIOD_NS) * (SIM_PERIOD_NS / 1000));
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *utilization,
                                             unsigned *processSamplesCount,
                                             unsigned long long lastSeenTimeStamp)
{
    const struct sim_card *card = nvml_card(device);
    nvmlReturn_t result = nvml_check_card(card, processSamplesCount);
    if (result != NVML_SUCCESS || !processSamplesCount)
        return result;

    struct sim_record census;
    list_processes(card, &census);
    const int64_t period = last_period();
    const uint64_t stamp = stamp_us(period);
    const unsigned room = utilization ? *processSamplesCount : 0;
    unsigned count = 0;
    for (int i = 0; i < census.count && stamp > lastSeenTimeStamp; i++) {
        const struct sim_process *process = &census.processes[i];
        unsigned percent =
            sim_usage_percent(&nvml_file(card)->page->tenants[process->seat].usage, period);
        if (percent > 0 && count++ < room)
            utilization[count - 1] = (nvmlProcessUtilizationSample_t){
                .pid = (unsigned)process->pid, .timeStamp = stamp, .smUtil = percent};
    }
    *processSamplesCount = count;
    if (count == 0)
        return NVML_ERROR_NOT_FOUND;
    return count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}
