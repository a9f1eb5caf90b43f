/* Kernels for the simulator's own tests, and ways to start them. For use in a tenant. */
#pragma once

#include "cuda/node_testing.h"
#include "cuda/sim/record.h"

#define MS 1000000
#define PTX_HEADER ".version 7.0\n.target sm_70\n.address_size 64\n"

/* A kernel k(x), where %x holds the argument and %r0-9, %d0-9, %f0-9 and %p0-9 are declared. */
#define KERNEL(body)                                                                            \
    PTX_HEADER ".visible .entry k(.param .u64 x) {\n"                                           \
               ".reg .b32 %r<10>; .reg .b64 %x, %d<10>; .reg .f32 %f<10>; .reg .pred %p<10>;\n" \
               "ld.param.u64 %x, [x];\n" body "\n}"

#define SLEEP_X_NS                                                                 \
    KERNEL("L: min.u64 %d0, %x, 1000000; cvt.u32.u64 %r0, %d0; nanosleep.u32 %r0;" \
           "sub.u64 %x, %x, %d0; setp.ne.u64 %p0, %x, 0; @%p0 bra L;")
#define SPIN_UNTIL_X_IS_SET \
    KERNEL("L: ld.volatile.global.u32 %r0, [%x]; setp.eq.u32 %p0, %r0, 0; @%p0 bra L;")
#define INCREMENT_X KERNEL("red.global.add.u32 [%x], 1;")

static inline CUfunction load(const char *ptx)
{
    CUmodule module;
    CUfunction function;
    OK(CALL(cuModuleLoadData)(&module, ptx));
    OK(CALL(cuModuleGetFunction)(&function, module, "k"));
    return function;
}

static inline CUresult launch(CUfunction function, CUstream stream, uint64_t x)
{
    return CALL(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&x}, NULL);
}

static inline CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(CALL(cuStreamCreate)(&stream, flags));
    return stream;
}

static inline CUevent new_event(void)
{
    CUevent event;
    OK(CALL(cuEventCreate)(&event, 0));
    return event;
}

/* Zeroed memory that both the test and its kernels can use. */
static inline _Atomic uint32_t *new_words(size_t count)
{
    void *words;
    OK(CALL(cuMemAllocHost_v2)(&words, count * sizeof(uint32_t)));
    return words;
}

/* Keeps a stream busy until the word that this returns is set. */
static inline _Atomic uint32_t *hold(CUstream stream)
{
    _Atomic uint32_t *flag = new_words(1);
    OK(launch(load(SPIN_UNTIL_X_IS_SET), stream, (uintptr_t)flag));
    return flag;
}

static inline int64_t step_sleep_ms(int64_t ms)
{
    return launch(load(SLEEP_X_NS), NULL, (uint64_t)ms * MS);
}

static inline int64_t step_synchronize(int64_t unused)
{
    return CALL(cuCtxSynchronize)() + unused;
}

static inline struct tenant started_tenant(void)
{
    struct tenant tenant = tenant_on_card();
    assert_int_equal(tenant_run(tenant, step_start, 0), 0);
    return tenant;
}
