/*
 * A process's checkpoints of itself. Simulated memory is in host RAM all along, so a checkpoint
 * only gives the cards their room back. As in the real driver, a restore that fails cannot be
 * repeated.
 */

#include "cuda/sim/checkpoint.h"

#include <stdatomic.h>
#include <unistd.h>

#include "cuda/sim/space.h"
#include "cuda/sim/vmm.h"

static pthread_cond_t unlocked = PTHREAD_COND_INITIALIZER;
static CUprocessState state;
static struct {
    int64_t bytes;
    int32_t contexts;
} saved[SIM_MAX_CARDS];

void checkpoint_await_unlock(void)
{
    while (state != CU_PROCESS_STATE_RUNNING)
        pthread_cond_wait(&unlocked, &driver_lock);
}

static CUresult lock(void)
{
    state = CU_PROCESS_STATE_LOCKED;
    contexts_drain();
    return CUDA_SUCCESS;
}

static CUresult save(void)
{
    struct device *device;
    REQUIRE(!space_has_any(MEMORY_MANAGED) && !space_has_any(MEMORY_IMPORTED),
            CUDA_ERROR_NOT_SUPPORTED);
    for (int i = 0; driver_device(i, &device) == CUDA_SUCCESS; i++)
        REQUIRE(!device_is_vgpu(device), CUDA_ERROR_NOT_SUPPORTED);

    for (int i = 0; driver_device(i, &device) == CUDA_SUCCESS; i++) {
        struct sim_tenant *tenant = device->seat.tenant;
        saved[i].bytes = tenant ? atomic_exchange(&tenant->bytes, 0) : 0;
        saved[i].contexts = tenant ? atomic_exchange(&tenant->contexts, 0) : 0;
    }
    state = CU_PROCESS_STATE_CHECKPOINTED;
    return CUDA_SUCCESS;
}

static CUresult restore(void)
{
    struct device *device;

    state = CU_PROCESS_STATE_FAILED;
    REQUIRE(!vmm_has_host_memory(), CUDA_ERROR_UNKNOWN); /* as driver 580 does */
    for (int i = 0; driver_device(i, &device) == CUDA_SUCCESS; i++) {
        if (saved[i].bytes == 0)
            continue;
        REQUIRE(sim_seat_take(&device->seat, saved[i].bytes), CUDA_ERROR_OUT_OF_MEMORY);
        device->seat.tenant->contexts = saved[i].contexts;
    }
    state = CU_PROCESS_STATE_LOCKED;
    return CUDA_SUCCESS;
}

static CUresult unlock(void)
{
    state = CU_PROCESS_STATE_RUNNING;
    pthread_cond_broadcast(&unlocked);
    return CUDA_SUCCESS;
}

/* These calls go on while all others wait. */
static CUresult step(int pid, CUprocessState from, CUresult (*take)(void))
{
    struct device *device;
    TRY(driver_device(0, &device));
    REQUIRE(pid == getpid(), CUDA_ERROR_NOT_SUPPORTED);
    pthread_mutex_lock(&driver_lock);
    return driver_leave(state == from ? take() : CUDA_ERROR_ILLEGAL_STATE);
}

CUresult cuCheckpointProcessLock(int pid, CUcheckpointLockArgs *args)
{
    (void)args;
    return step(pid, CU_PROCESS_STATE_RUNNING, lock);
}

CUresult cuCheckpointProcessCheckpoint(int pid, CUcheckpointCheckpointArgs *args)
{
    (void)args;
    return step(pid, CU_PROCESS_STATE_LOCKED, save);
}

CUresult cuCheckpointProcessRestore(int pid, CUcheckpointRestoreArgs *args)
{
    (void)args;
    return step(pid, CU_PROCESS_STATE_CHECKPOINTED, restore);
}

CUresult cuCheckpointProcessUnlock(int pid, CUcheckpointUnlockArgs *args)
{
    (void)args;
    return step(pid, CU_PROCESS_STATE_LOCKED, unlock);
}
