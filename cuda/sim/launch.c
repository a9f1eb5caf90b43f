/* Launching kernels. */

#include "cuda/sim/module.h"
#include "cuda/sim/space.h"
#include "cuda/sim/stream.h"
#include "cuda/sim/works.h"

#define START_NS 2000

struct kernel {
    struct work work;
    struct ptx_program *program;
    CUfunction function;
    struct ptx_launch launch;
    void **values; /* where each parameter is; the array follows them */
    _Alignas(16) char parameters[];
};

static void *locate(void *context, uint64_t address, size_t bytes, bool write)
{
    struct mapping *mapping = space_find(address);
    if (!mapping || !space_allows(mapping, context, write) ||
        bytes > mapping->address + mapping->bytes - address)
        return NULL;
    if (!mapping->store)
        return (void *)address;
    char *view = store_view(mapping->store);
    return view ? view + mapping->offset + (address - mapping->address) : NULL;
}

static CUresult run(struct op *op, int64_t start_ns)
{
    static const CUresult faults[] = {
        [PTX_BAD_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [PTX_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
        [PTX_TRAPPED] = CUDA_ERROR_LAUNCH_FAILED,
    };
    int64_t overhead_ns = op->progress ? 0 : START_NS;
    if (!op->progress)
        op->progress =
            ptx_run_new(&((struct kernel *)op->work)->launch, locate, op->stream->context);
    REQUIRE(op->progress, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);

    enum ptx_status status = ptx_run_step(op->progress, start_ns + overhead_ns, &op->left_ns);
    op->left_ns += overhead_ns;
    op->last_piece = status == PTX_ENDED;
    return faults[status];
}

static void release(struct work *work)
{
    ptx_unref(((struct kernel *)work)->program);
}

static const struct work_kind kernel_kind = {CU_GRAPH_NODE_TYPE_KERNEL, .run = run,
                                             .release = release};

static CUresult check_shape(const struct function *function, const struct ptx_launch *launch)
{
    const uint32_t *grid = launch->grid;
    const uint32_t *block = launch->block;
    REQUIRE(grid[0] <= INT32_MAX && grid[1] <= UINT16_MAX && grid[2] <= UINT16_MAX &&
                block[0] <= MAX_BLOCK_THREADS && block[1] <= MAX_BLOCK_THREADS && block[2] <= 64,
            CUDA_ERROR_INVALID_VALUE);
    uint64_t blocks = ptx_volume(grid);
    uint64_t threads = ptx_volume(block);
    REQUIRE(blocks > 0 && threads > 0 && threads <= MAX_BLOCK_THREADS &&
                launch->dynamic_shared_bytes <= function->max_dynamic_bytes,
            CUDA_ERROR_INVALID_VALUE);
    int64_t resident = function_resident_blocks(function, threads, launch->dynamic_shared_bytes);
    REQUIRE(!launch->cooperative ||
                blocks <= (uint64_t)(function_multiprocessors(function) * resident),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    return CUDA_SUCCESS;
}

static CUresult unpack_extra(void **extra, size_t bytes, char *ret)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[1];
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    REQUIRE(buffer && size && *size >= bytes, CUDA_ERROR_INVALID_VALUE);
    memcpy(ret, buffer, bytes);
    return CUDA_SUCCESS;
}

static CUresult gather_parameters(const struct ptx_kernel *kernel, void **values, void **extra,
                                  char *ret)
{
    if (kernel->parameters.count == 0)
        return CUDA_SUCCESS;
    if (!values)
        return extra ? unpack_extra(extra, kernel->parameter_bytes, ret) : CUDA_ERROR_INVALID_VALUE;
    vector_each(parameter, &kernel->parameters) {
        REQUIRE(*values && !extra, CUDA_ERROR_INVALID_VALUE);
        memcpy(ret + parameter->offset, *values++, parameter->bytes);
    }
    return CUDA_SUCCESS;
}

CUresult kernel_work(const CUDA_KERNEL_NODE_PARAMS *params, bool cooperative, struct work **ret)
{
    struct function *function;
    TRY(function_find(params->func, &function));
    struct context *context = function->object.context;
    struct ptx_launch launch = {
        .kernel = function->kernel,
        .grid = {params->gridDimX, params->gridDimY, params->gridDimZ},
        .block = {params->blockDimX, params->blockDimY, params->blockDimZ},
        .dynamic_shared_bytes = params->sharedMemBytes,
        .globals = function->globals,
        .cooperative = cooperative,
    };
    TRY(check_shape(function, &launch));
    if (launch.kernel->local_bytes > context->limits.stack_bytes)
        TRY(context_set_limit(context, CU_LIMIT_STACK_SIZE, launch.kernel->local_bytes));

    const struct ptx_variables *parameters = &launch.kernel->parameters;
    size_t parameter_bytes = round_up(launch.kernel->parameter_bytes, sizeof(void *));
    struct kernel *kernel = work_new(&kernel_kind, sizeof *kernel + parameter_bytes +
                                                       parameters->count * sizeof(void *));
    REQUIRE(kernel, CUDA_ERROR_OUT_OF_MEMORY);
    kernel->program = ptx_ref(function->program);
    kernel->function = params->func;
    kernel->values = (void **)(kernel->parameters + parameter_bytes);
    for (size_t i = 0; i < parameters->count; i++)
        kernel->values[i] = kernel->parameters + parameters->items[i].offset;
    kernel->launch = launch;
    kernel->launch.parameters = kernel->parameters;
    CUresult result =
        gather_parameters(launch.kernel, params->kernelParams, params->extra, kernel->parameters);
    if (result == CUDA_SUCCESS)
        *ret = &kernel->work;
    else
        work_unref(&kernel->work);
    return result;
}

CUDA_KERNEL_NODE_PARAMS kernel_work_params(struct work *work)
{
    const struct kernel *kernel = (struct kernel *)work;
    const uint32_t *grid = kernel->launch.grid;
    const uint32_t *block = kernel->launch.block;
    return (CUDA_KERNEL_NODE_PARAMS){kernel->function,
                                     grid[0],
                                     grid[1],
                                     grid[2],
                                     block[0],
                                     block[1],
                                     block[2],
                                     (unsigned)kernel->launch.dynamic_shared_bytes,
                                     .kernelParams = kernel->values};
}

static CUresult launch(struct stream *stream, const CUDA_KERNEL_NODE_PARAMS *params,
                       bool cooperative)
{
    struct function *function;
    struct work *work;
    TRY(function_find(params->func, &function));
    REQUIRE(function->object.context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    TRY(kernel_work(params, cooperative, &work));
    return stream_submit(stream, work);
}

#define SHAPE                                                                                   \
    CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, \
        unsigned shared_bytes
#define PARAMS(extra) \
    (&(CUDA_KERNEL_NODE_PARAMS){f, gx, gy, gz, bx, by, bz, shared_bytes, values, extra, NULL, NULL})

TWINS(cuLaunchKernel, _ptsz, (SHAPE, CUstream handle, void **values, void **extra),
      ON_STREAM(handle, launch(stream, PARAMS(extra), false)));
TWINS(cuLaunchCooperativeKernel, _ptsz, (SHAPE, CUstream handle, void **values),
      ON_STREAM(handle, launch(stream, PARAMS(NULL), true)));

static CUresult launch_configured(const CUlaunchConfig *c, CUfunction function, void **values,
                                  void **extra)
{
    bool cooperative = false;
    REQUIRE(c && (c->attrs || c->numAttrs == 0), CUDA_ERROR_INVALID_VALUE);
    for (unsigned i = 0; i < c->numAttrs; i++) {
        if (c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            cooperative = c->attrs[i].value.cooperative;
        else
            REQUIRE(c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_IGNORE ||
                        c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PRIORITY,
                    CUDA_ERROR_NOT_SUPPORTED);
    }
    const CUDA_KERNEL_NODE_PARAMS params = {
        function,     c->gridDimX,       c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
        c->blockDimZ, c->sharedMemBytes, values,      extra,       NULL,         NULL};
    return ON_STREAM(c->hStream, launch(stream, &params, cooperative));
}

TWINS(cuLaunchKernelEx, _ptsz,
      (const CUlaunchConfig *config, CUfunction function, void **values, void **extra),
      launch_configured(config, function, values, extra));
