/*
 * Hooks for loading modules and libraries. No call tells what one takes, so it is measured by the
 * card's free memory. What this misses, such as code that is loaded lazily, the agent charges.
 */

#include <sys/param.h>

#include "cuda/limiter/allocations.h"
#include "cuda/limiter/allowance.h"
#include "cuda/limiter/captures.h"
#include "cuda/limiter/driver.h"
#include "cuda/limiter/holdings.h"

/* One of the calls that load, with the arguments that it takes. */
struct load {
    CUresult (*call)(const struct load *load);
    CUmodule *module;   /* the result is this */
    CUlibrary *library; /* or else this */
    const void *source;
    struct {
        unsigned count;
        void *names;
        void **values;
    } jit, options;
};

static void *handle_of(const struct load *load)
{
    return load->module ? (void *)*load->module : (void *)*load->library;
}

static void unload(const struct load *load)
{
    if (load->module) {
        DRIVER(cuModuleUnload)(*load->module);
        *load->module = NULL;
    } else {
        DRIVER(cuLibraryUnload)(*load->library);
        *load->library = NULL;
    }
}

/* Of the whole card. Negative if it cannot be known, as when a library is loaded with no context.
 */
static int64_t free_bytes(void)
{
    size_t bytes, total;
    return DRIVER(cuMemGetInfo_v2)(&bytes, &total) == CUDA_SUCCESS ? (int64_t)bytes : -1;
}

static int64_t fall(int64_t from_bytes, int64_t to_bytes)
{
    return from_bytes < 0 || to_bytes < 0 ? 0 : MAX(from_bytes - to_bytes, 0);
}

/*
 * Other threads and the neighbours move the free memory too, and must not be charged here. So a
 * fall counts only as far as an unload gives it back, and a second load takes it again.
 */
static CUresult load_and_measure(const struct load *load, int64_t *ret_bytes)
{
    int64_t before = free_bytes();
    CUresult result = load->call(load);
    int64_t loaded = free_bytes();
    *ret_bytes = fall(before, loaded);
    if (result != CUDA_SUCCESS || *ret_bytes == 0)
        return result;

    unload(load);
    int64_t unloaded = free_bytes();
    result = load->call(load);
    int64_t reloaded = free_bytes();
    *ret_bytes = MIN(*ret_bytes, MIN(fall(unloaded, loaded), fall(unloaded, reloaded)));
    return result;
}

static CUresult charge(void *handle, int64_t bytes)
{
    struct reservation reservation;
    CUresult result = allocation_begin((size_t)bytes, &reservation);
    return result == CUDA_SUCCESS
               ? account_commit(reservation, holdings_key_of_handle(handle), bytes)
               : result;
}

static CUresult load_within_limit(struct load load)
{
    /* An unload may wait for the whole context, which would spoil a capture. */
    if (captures_open > 0 || (!load.module && !load.library))
        return load.call(&load);

    int64_t bytes;
    CUresult result = load_and_measure(&load, &bytes);
    if (result != CUDA_SUCCESS || bytes == 0)
        return result;
    result = charge(handle_of(&load), bytes);
    if (result != CUDA_SUCCESS)
        unload(&load);
    return result;
}

static CUresult module_from_file(const struct load *load)
{
    return DRIVER(cuModuleLoad)(load->module, load->source);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    return load_within_limit((struct load){module_from_file, .module = module, .source = fname});
}

static CUresult module_from_data(const struct load *load)
{
    return DRIVER(cuModuleLoadData)(load->module, load->source);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return load_within_limit((struct load){module_from_data, .module = module, .source = image});
}

static CUresult module_with_options(const struct load *load)
{
    return DRIVER(cuModuleLoadDataEx)(load->module, load->source, load->jit.count, load->jit.names,
                                      load->jit.values);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                            CUjit_option *options, void **optionValues)
{
    return load_within_limit((struct load){module_with_options, .module = module, .source = image,
                                           .jit = {numOptions, options, optionValues}});
}

static CUresult module_from_fat_binary(const struct load *load)
{
    return DRIVER(cuModuleLoadFatBinary)(load->module, load->source);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin)
{
    return load_within_limit(
        (struct load){module_from_fat_binary, .module = module, .source = fatCubin});
}

static CUresult library_from_data(const struct load *load)
{
    return DRIVER(cuLibraryLoadData)(load->library, load->source, load->jit.names, load->jit.values,
                                     load->jit.count, load->options.names, load->options.values,
                                     load->options.count);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned numLibraryOptions)
{
    return load_within_limit(
        (struct load){library_from_data, .library = library, .source = code,
                      .jit = {numJitOptions, jitOptions, jitOptionsValues},
                      .options = {numLibraryOptions, libraryOptions, libraryOptionValues}});
}

static CUresult library_from_file(const struct load *load)
{
    return DRIVER(cuLibraryLoadFromFile)(load->library, load->source, load->jit.names,
                                         load->jit.values, load->jit.count, load->options.names,
                                         load->options.values, load->options.count);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *fileName, CUjit_option *jitOptions,
                               void **jitOptionsValues, unsigned numJitOptions,
                               CUlibraryOption *libraryOptions, void **libraryOptionValues,
                               unsigned numLibraryOptions)
{
    return load_within_limit(
        (struct load){library_from_file, .library = library, .source = fileName,
                      .jit = {numJitOptions, jitOptions, jitOptionsValues},
                      .options = {numLibraryOptions, libraryOptions, libraryOptionValues}});
}

CUresult cuModuleUnload(CUmodule hmod)
{
    struct pending_free pending = allocation_begin_free(holdings_key_of_handle(hmod));
    return allocation_end_free(&pending, DRIVER(cuModuleUnload)(hmod));
}

CUresult cuLibraryUnload(CUlibrary library)
{
    struct pending_free pending = allocation_begin_free(holdings_key_of_handle(library));
    return allocation_end_free(&pending, DRIVER(cuLibraryUnload)(library));
}
