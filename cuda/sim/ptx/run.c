/* Runs a kernel's threads in turn, each until it sleeps, reaches a barrier or ends. */

#include "cuda/sim/ptx/instruction.h"

#define STEP_INSTRUCTIONS 20000
#define MAX_SLEEP_NS 1000000
#define ALIGNMENT 16

/* A thread that keeps polling is put to sleep, for longer each time, to spare the host's CPU. */
#define FREE_POLLS 16
#define POLL_STEP_NS 250
#define MAX_POLL_NS 200000

struct block {
    uint32_t index[3];
    size_t live;
    size_t waiting;
    int64_t latest_ns;
    struct thread *threads;
    char *shared;
};

struct thread {
    enum {
        READY,
        AT_BARRIER,
        ENDED
    } state;
    struct block *block;
    uint32_t index[3];
    size_t next;
    int64_t wakes_ns; /* how long it has slept */
    int64_t polls;
    uint64_t *registers;
    char *local;
};

struct ptx_run {
    const struct ptx_launch *launch;
    ptx_locate *locate;
    void *owner;
    uint64_t blocks_begun, block_count;
    size_t resident_blocks, block_threads, shared_bytes;
    size_t cursor, live;
    int64_t slept_ns;
    int64_t step_began_ns, instructions;
    struct block *blocks;
    struct thread *threads;
};

static size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void *take(char **space, size_t bytes)
{
    *space += aligned(bytes);
    return *space - aligned(bytes);
}

struct ptx_run *ptx_run_new(const struct ptx_launch *launch, ptx_locate *locate, void *owner)
{
    const struct ptx_kernel *kernel = launch->kernel;
    struct ptx_run plan = {launch,
                           locate,
                           owner,
                           .block_count = kernel->threads_matter ? ptx_volume(launch->grid) : 1,
                           .block_threads = kernel->threads_matter ? ptx_volume(launch->block) : 1,
                           .shared_bytes =
                               aligned(kernel->shared_bytes) + launch->dynamic_shared_bytes};
    plan.resident_blocks = launch->cooperative ? plan.block_count : 1;
    const size_t threads = plan.resident_blocks * plan.block_threads;
    const size_t register_bytes = kernel->registers * sizeof(uint64_t);
    char *space = calloc(1, aligned(sizeof plan) +
                                plan.resident_blocks *
                                    (aligned(sizeof(struct block)) + aligned(plan.shared_bytes)) +
                                threads * (aligned(sizeof(struct thread)) +
                                           aligned(register_bytes) + aligned(kernel->local_bytes)));
    if (!space)
        return NULL;

    struct ptx_run *run = take(&space, sizeof plan);
    *run = plan;
    run->blocks = take(&space, plan.resident_blocks * sizeof(struct block));
    run->threads = take(&space, threads * sizeof(struct thread));
    for (size_t i = 0; i < plan.resident_blocks; i++) {
        run->blocks[i].threads = &run->threads[i * plan.block_threads];
        run->blocks[i].shared = take(&space, plan.shared_bytes);
    }
    for (size_t i = 0; i < threads; i++) {
        run->threads[i].registers = take(&space, register_bytes);
        run->threads[i].local = take(&space, kernel->local_bytes);
    }
    return run;
}

static void split(uint64_t number, const uint32_t *extent, uint32_t *ret)
{
    for (int axis = 0; axis < 3; number /= extent[axis++])
        ret[axis] = (uint32_t)(number % extent[axis]);
}

/* A later block starts with no sleep behind it, as though it had run beside the first. */
static void begin_blocks(struct ptx_run *run)
{
    for (struct block *block = run->blocks; block < run->blocks + run->resident_blocks; block++) {
        split(run->blocks_begun++, run->launch->grid, block->index);
        block->live = run->block_threads;
        block->latest_ns = 0;
        for (size_t i = 0; i < run->block_threads; i++) {
            struct thread *thread = &block->threads[i];
            *thread = (struct thread){READY, block, .registers = thread->registers,
                                      .local = thread->local};
            split(i, run->launch->block, thread->index);
        }
        run->live += block->live;
    }
}

static uint64_t value_of(const struct ptx_run *run, const struct thread *thread,
                         struct operand operand)
{
    uint64_t value = operand.value;
    switch (operand.kind) {
    case OPERAND_REGISTER:
        return thread->registers[value];
    case OPERAND_GLOBAL:
        return run->launch->globals + value;
    case OPERAND_DYNAMIC_SHARED:
        return aligned(run->launch->kernel->shared_bytes);
    case OPERAND_THREAD:
        return thread->index[value];
    case OPERAND_BLOCK:
        return thread->block->index[value];
    case OPERAND_BLOCK_SIZE:
        return run->launch->block[value];
    case OPERAND_GRID_SIZE:
        return run->launch->grid[value];
    case OPERAND_LANE:
        return (uint64_t)(thread - thread->block->threads) % 32;
    case OPERAND_TIMER: {
        uint64_t now_ns = (uint64_t)(run->step_began_ns + run->instructions * PTX_INSTRUCTION_NS);
        return now_ns / 1000 * value + now_ns % 1000 * value / 1000;
    }
    default:
        return value;
    }
}

static void *find_memory(const struct ptx_run *run, const struct thread *thread, uint64_t address,
                         size_t bytes, bool write)
{
    const struct ptx_kernel *kernel = run->launch->kernel;
    const uint64_t offset = address & ((UINT64_C(1) << SPACE_SHIFT) - 1);
    switch (address >> SPACE_SHIFT) {
    case SPACE_GLOBAL:
        return run->locate(run->owner, address, bytes, write);
    case SPACE_SHARED:
        return offset + bytes <= run->shared_bytes ? thread->block->shared + offset : NULL;
    case SPACE_LOCAL:
        return offset + bytes <= kernel->local_bytes ? thread->local + offset : NULL;
    case SPACE_PARAMETER:
        return !write && offset + bytes <= kernel->parameter_bytes
                   ? run->launch->parameters + offset
                   : NULL;
    default:
        return NULL;
    }
}

/* Other processes may share the memory, so each access is whole. */
#define BY_SIZE(bytes, DO)         \
    ((bytes) == 8   ? DO(uint64_t) \
     : (bytes) == 4 ? DO(uint32_t) \
     : (bytes) == 2 ? DO(uint16_t) \
                    : DO(uint8_t))
#define LOAD(type) (uint64_t) __atomic_load_n((type *)at, __ATOMIC_ACQUIRE)
#define STORE(type) __atomic_store_n((type *)at, (type)value, __ATOMIC_RELEASE)
#define SWAP(type) __sync_bool_compare_and_swap((type *)at, (type)in[0], (type)value)

static uint64_t update(const struct instruction *instruction, void *at, uint64_t b, uint64_t c)
{
    const size_t bytes = instruction->type.bits / 8;
    for (;;) {
        const uint64_t in[MAX_OPERANDS] = {BY_SIZE(bytes, LOAD), b, c};
        uint64_t value = ptx_compute(instruction, instruction->atomic, in);
        if (BY_SIZE(bytes, SWAP))
            return in[0];
    }
}

static enum ptx_status use_memory(const struct ptx_run *run, struct thread *thread,
                                  const struct instruction *instruction, const uint64_t *values)
{
    const enum opcode opcode = instruction->opcode;
    const size_t bytes = instruction->type.bits / 8;
    const size_t results = opcode == OP_ld || opcode == OP_atom ? instruction->width : 0;
    uint64_t address = values[results] + instruction->offset;
    if (instruction->space != SPACE_GLOBAL)
        address = (uint32_t)address + ((uint64_t)instruction->space << SPACE_SHIFT);
    if (address & (bytes * instruction->width - 1))
        return PTX_MISALIGNED;
    char *at = find_memory(run, thread, address, bytes * instruction->width, opcode != OP_ld);
    if (!at)
        return PTX_BAD_ADDRESS;

    for (size_t i = 0; i < instruction->width; i++, at += bytes) {
        uint64_t value = values[1 + i];
        if (opcode == OP_st)
            BY_SIZE(bytes, STORE);
        else if (opcode == OP_ld)
            value = BY_SIZE(bytes, LOAD);
        else
            value = update(instruction, at, values[results + 1], values[results + 2]);
        if (results > 0)
            thread->registers[instruction->operands[i].value] =
                ptx_extend(instruction->type, value);
    }
    return PTX_GOES_ON;
}

static void leave_running(struct ptx_run *run, struct thread *thread, bool ends)
{
    struct block *block = thread->block;
    thread->state = ends ? ENDED : AT_BARRIER;
    run->live -= ends;
    block->live -= ends;
    block->waiting += !ends;
    if (thread->wakes_ns > block->latest_ns)
        block->latest_ns = thread->wakes_ns;
    if (block->waiting == 0 || block->waiting < block->live)
        return;
    block->waiting = 0;
    for (struct thread *other = block->threads; other < block->threads + run->block_threads;
         other++) {
        if (other->state == AT_BARRIER) {
            other->state = READY;
            other->wakes_ns = block->latest_ns;
        }
    }
}

static enum ptx_status execute(struct ptx_run *run, struct thread *thread,
                               const struct instruction *instruction)
{
    uint64_t values[MAX_OPERANDS + 1] = {0};
    for (int i = 0; i < MAX_OPERANDS; i++)
        values[i] = value_of(run, thread, instruction->operands[i]);
    if (instruction->polls && ++thread->polls > FREE_POLLS) {
        int64_t pause_ns = thread->polls * POLL_STEP_NS;
        thread->wakes_ns = run->slept_ns + (pause_ns < MAX_POLL_NS ? pause_ns : MAX_POLL_NS);
    }

    switch (instruction->opcode) {
    case OP_bra:
        thread->next = values[0];
        break;
    case OP_nanosleep:
        thread->polls = 0;
        thread->wakes_ns += (uint32_t)values[0] < MAX_SLEEP_NS ? (uint32_t)values[0] : MAX_SLEEP_NS;
        break;
    case OP_bar:
    case OP_barrier:
    case OP_exit:
    case OP_ret:
        leave_running(run, thread, instruction->opcode == OP_exit || instruction->opcode == OP_ret);
        break;
    case OP_fence:
    case OP_membar:
        __sync_synchronize();
        break;
    case OP_trap:
        return PTX_TRAPPED;
    case OP_st:
        thread->polls = 0;
        return use_memory(run, thread, instruction, values);
    case OP_ld:
    case OP_atom:
    case OP_red:
        return use_memory(run, thread, instruction, values);
    default:
        thread->registers[instruction->operands[0].value] =
            ptx_compute(instruction, instruction->opcode, values + 1);
    }
    return PTX_GOES_ON;
}

static bool can_run(const struct ptx_run *run, const struct thread *thread)
{
    return thread->state == READY && thread->wakes_ns <= run->slept_ns;
}

static enum ptx_status run_thread(struct ptx_run *run, struct thread *thread)
{
    enum ptx_status status = PTX_GOES_ON;
    while (status == PTX_GOES_ON && can_run(run, thread) && run->instructions < STEP_INSTRUCTIONS) {
        const struct instruction *instruction = &run->launch->kernel->code.items[thread->next++];
        run->instructions++;
        if ((value_of(run, thread, instruction->guard) & 1) != instruction->guard_negated)
            status = execute(run, thread, instruction);
    }
    return status;
}

/* Moves on to when the first sleeper wakes. Returns how long that takes. */
static int64_t sleep_until_first(struct ptx_run *run, size_t threads)
{
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < threads; i++)
        if (run->threads[i].state == READY && run->threads[i].wakes_ns < first_ns)
            first_ns = run->threads[i].wakes_ns;
    int64_t length_ns = first_ns - run->slept_ns;
    run->slept_ns = first_ns;
    return length_ns;
}

enum ptx_status ptx_run_step(struct ptx_run *run, int64_t now_ns, int64_t *ret_ns)
{
    const size_t threads = run->resident_blocks * run->block_threads;
    enum ptx_status status = PTX_GOES_ON;
    size_t passed_over = 0;
    run->step_began_ns = now_ns;
    run->instructions = 0;
    while (status == PTX_GOES_ON && passed_over < threads &&
           run->instructions < STEP_INSTRUCTIONS) {
        if (run->live == 0)
            begin_blocks(run);
        struct thread *thread = &run->threads[run->cursor];
        run->cursor = (run->cursor + 1) % threads;
        passed_over = can_run(run, thread) ? 0 : passed_over + 1;
        status = run_thread(run, thread);
        if (status == PTX_GOES_ON && run->live == 0 && run->blocks_begun == run->block_count)
            status = PTX_ENDED;
    }
    *ret_ns = run->instructions * PTX_INSTRUCTION_NS;
    if (passed_over == threads)
        *ret_ns += sleep_until_first(run, threads);
    return status;
}
