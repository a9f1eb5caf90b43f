#include "cuda/sim/kernels_testing.h"

#define INTO_R0(body) KERNEL(body "st.global.u32 [%x], %r0;")

TENANT_TEST(instructions_compute_what_the_isa_says, started_tenant())
{
    static const struct {
        const char *ptx;
        int32_t result;
    } cases[] = {
        {INTO_R0("mad.lo.s32 %r0, -3, 5, 1;"), -14},
        {INTO_R0("mul.hi.u32 %r0, 0x80000000, 6;"), 3},
        {INTO_R0("mul.wide.s32 %d0, -1, 4; shr.s64 %d0, %d0, 32; cvt.u32.u64 %r0, %d0;"), -1},
        {INTO_R0("div.s32 %r0, -7, 2;"), -3},
        {INTO_R0("rem.u32 %r0, -1, 10;"), 5},
        {INTO_R0("shl.b32 %r0, 1, 40;"), 0},
        {INTO_R0("bfe.s32 %r0, 0xe0, 4, 4;"), -2},
        {INTO_R0("clz.b32 %r0, 1;"), 31},
        {INTO_R0("setp.lt.u32 %p0, -1, 1; selp.b32 %r0, 1, 2, %p0;"), 2},
        {INTO_R0("setp.ltu.f32 %p0, 0f7FC00000, 1.0; mov.b32 %r0, 1; @!%p0 mov.b32 %r0, 2;"), 1},
        {INTO_R0("fma.rn.f32 %f0, 1.5, 3.0, -2.0; cvt.rni.s32.f32 %r0, %f0;"), 2},
        {INTO_R0("cvt.rmi.s32.f32 %r0, -2.5;"), -3},
        {INTO_R0("cvt.rzi.s32.f64 %r0, 1e30;"), INT32_MAX},
        {INTO_R0("cvt.rn.f32.u32 %f0, 81; sqrt.rn.f32 %r0, %f0;"), 0x41100000},
        {INTO_R0(".local .align 8 .b8 t[8]; st.local.v2.u32 [t], {1, 255}; cvta.local.u64 %d0, t; "
                 "ld.s8 %r0, [%d0+4];"),
         -1},
        {INTO_R0("st.u32 [%x], 4; atom.cas.b32 %r1, [%x], 4, 6; atom.max.s32 %r0, [%x], -1;"), 6},
        {INTO_R0("mov.u64 %d0, %globaltimer; nanosleep.u32 3000; mov.u64 %d1, %globaltimer; "
                 "sub.u64 %d0, %d1, %d0; setp.ge.u64 %p0, %d0, 3000; selp.b32 %r0, 1, 0, %p0;"),
         1},
    };
    _Atomic uint32_t *word = new_words(1);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        OK(launch(load(cases[i].ptx), NULL, (uintptr_t)word));
        OK(step_synchronize(0));
        tenant_expect((int32_t)*word, cases[i].result, cases[i].ptx, __LINE__);
    }
}

TENANT_TEST(threads_meet_at_barriers_and_cooperative_blocks_run_together, started_tenant())
{
    CUfunction reverse =
        load(KERNEL(".shared .u32 t[64]; mov.u32 %r0, %tid.x; mad.lo.u32 %r1, %r0, 4, t;"
                    "mad.lo.u32 %r2, %ctaid.x, %ntid.x, %r0; st.shared.u32 [%r1], %r2; bar.sync 0;"
                    "mad.lo.s32 %r1, %r0, -4, t; ld.shared.u32 %r3, [%r1+252];"
                    "mad.wide.u32 %x, %r2, 4, %x; st.global.u32 [%x], %r3;"));
    _Atomic uint32_t *words = new_words(640);
    CUlaunchConfig config = {10, 1, 1, 64, 1, 1, .hStream = NULL};
    OK(CALL(cuLaunchKernelEx)(&config, reverse, (void *[]){&words}, NULL));
    OK(step_synchronize(0));
    for (uint32_t i = 0; i < 640; i++)
        EXPECT(words[i], i ^ 63);

    CUfunction meet = load(KERNEL("red.global.add.u32 [%x], 1; L: ld.volatile.u32 %r0, [%x];"
                                  "setp.lt.u32 %p0, %r0, 64; @%p0 bra L;"));
    void *arguments[] = {&words};
    words[0] = 0;
    OK(CALL(cuLaunchCooperativeKernel)(meet, 8, 1, 1, 8, 1, 1, 0, NULL, arguments));
    OK(step_synchronize(0));
    EXPECT(words[0], 64);
    EXPECT(CALL(cuLaunchCooperativeKernel)(meet, 109, 1, 1, 1024, 1, 1, 0, NULL, arguments),
           CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

static const struct {
    const char *ptx;
    CUresult fault;
} faults[] = {
    {KERNEL("st.global.u32 [%x+4], 1;"), CUDA_ERROR_ILLEGAL_ADDRESS},
    {KERNEL("ld.shared.u32 %r0, [0];"), CUDA_ERROR_ILLEGAL_ADDRESS},
    {KERNEL("ld.global.u16 %r0, [%x+1];"), CUDA_ERROR_MISALIGNED_ADDRESS},
    {KERNEL("trap;"), CUDA_ERROR_LAUNCH_FAILED},
};

static int64_t step_fault_and_reset(int64_t i)
{
    OK(launch(load(faults[i].ptx), NULL, (uintptr_t)new_words(1)));
    EXPECT(step_synchronize(0), faults[i].fault);
    EXPECT(step_allocate_mib(1), faults[i].fault);
    OK(CALL(cuDevicePrimaryCtxReset_v2)(0));
    return step_start(0);
}

TEST(a_fault_lasts_as_long_as_the_process)
{
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        assert_int_equal(tenant_run(started_tenant(), step_fault_and_reset, (int64_t)i),
                         faults[i].fault);
}

static CUresult try_to_load(const char *ptx, char log[256])
{
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    return CALL(cuModuleLoadDataEx)(&(CUmodule){0}, ptx, 2, options, (void *[]){log, (void *)256});
}

TENANT_TEST(what_is_not_simulated_is_refused_by_name, started_tenant())
{
    static const char *const cases[][2] = {
        {KERNEL("shfl.sync.down.b32 %r0, %r1, 1, 31, -1;"), "line 7: \"shfl.sync.down.b32\""},
        {KERNEL("add.f16 %r0, %r0, %r0;"), "\"add.f16\""},
        {KERNEL("mov.u32 %r0, %smid;"), "\"%smid\""},
        {KERNEL("mov.u32 %r10, 0;"), "\"%r10\""},
        {KERNEL("add.u32 1, 2, 3;"), "with these operands"},
        {KERNEL("bra nowhere;"), "no label \"nowhere\""},
        {KERNEL(".shared .b8 t[99999];"), "\"t\" has a bad size"},
        {PTX_HEADER ".func f() {}", "\".func\""},
    };
    char log[256];
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        EXPECT(try_to_load(cases[i][0], log), CUDA_ERROR_INVALID_PTX);
        tenant_expect(strstr(log, cases[i][1]) != NULL, true, log, __LINE__);
    }
    char cut[] = SLEEP_X_NS;
    for (size_t length = sizeof cut - 2; length >= sizeof PTX_HEADER; length--) {
        cut[length] = '\0';
        EXPECT(try_to_load(cut, log), CUDA_ERROR_INVALID_PTX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        node_test(instructions_compute_what_the_isa_says),
        node_test(threads_meet_at_barriers_and_cooperative_blocks_run_together),
        node_test(a_fault_lasts_as_long_as_the_process),
        node_test(what_is_not_simulated_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
