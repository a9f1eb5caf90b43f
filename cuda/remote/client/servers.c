#include "cuda/remote/client/servers.h"

#include <sys/mman.h>

#include "cuda/cuda_abi.h"
#include "cuda/limiter/report.h"
#include "cuda/remote/client/devices.h"
#include "cuda/remote/client/dial.h"
#include "cuda/remote/client/regions.h"
#include "cuda/remote/client/threads.h"
#include "cuda/remote/wire/handles.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct servers *_Atomic connected;
static _Atomic int failure;
static struct servers *newest; /* connected or not */
static bool low_ranges_are_free;

static bool read_page(struct slice_client_page *page)
{
    const char *path = SLICE_PATH(SLICE_LINK_DIR "/" SLICE_CLIENT_FILE);
    bool sound = slice_link_read(path, SLICE_CLIENT_MAGIC, page, sizeof *page) &&
                 page->server_count <= SLICE_MAX_SERVERS && page->card_count <= SLICE_MAX_CARDS;

    for (uint64_t i = 0; sound && i < page->card_count; i++)
        sound =
            page->cards[i].server < page->server_count && !page->cards[i].uuid[SLICE_UUID_SIZE - 1];
    for (struct slice_server_address *each = page->servers;
         sound && each < page->servers + page->server_count; each++)
        sound = !each->host[sizeof each->host - 1] && !each->node[sizeof each->node - 1];
    if (!sound)
        report("cannot use remote GPUs: %s: %s", path,
               errno == EBADMSG ? "it is damaged" : strerror(errno));
    else if (page->card_count == 0)
        report("this container's claim has no GPUs now: see its GPUClaim");
    return sound && page->card_count > 0;
}

static uint64_t reserve(uint64_t hint, uint64_t bytes)
{
    void *start =
        mmap((void *)hint, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? 0 : (uintptr_t)start;
}

static bool reserve_territory(struct territory *territory)
{
    const uint64_t low_bytes = TERRITORY_LOW_END - TERRITORY_LOW_START;

    if (!low_ranges_are_free) {
        uint64_t low = reserve(TERRITORY_LOW_START, low_bytes);
        low_ranges_are_free = low == TERRITORY_LOW_START;
        if (low && !low_ranges_are_free)
            munmap((void *)low, low_bytes);
    }
    territory->base = reserve(TERRITORY_PREFERRED_BASE, TERRITORY_HIGH_BYTES);
    if (!territory->base)
        report("cannot reserve addresses for the GPUs' memory: %m. Is `ulimit -v` set?");
    return territory->base;
}

/* The child has no use for its parent's sessions, and must not keep them alive. */
static void after_fork_in_child(void)
{
    for (uint64_t i = 0; newest && i < SLICE_MAX_SERVERS; i++)
        if (newest->links[i].channel)
            close(newest->links[i].socket);
    if (newest && newest->territory.base)
        munmap((void *)newest->territory.base, TERRITORY_HIGH_BYTES);
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    connected = newest = NULL;
    failure = 0;
    devices_after_fork();
    handles_after_fork();
    threads_after_fork();
}

static CUresult connect_all(struct servers *servers)
{
    if (!read_page(&servers->page))
        return CUDA_ERROR_NO_DEVICE;
    servers->territory.server_count = servers->page.server_count;
    if (!reserve_territory(&servers->territory))
        return CUDA_ERROR_OUT_OF_MEMORY;

    struct hello hello = {WIRE_MAGIC,
                          WIRE_VERSION,
                          WIRE_VERSION,
                          servers->territory.base,
                          0,
                          servers->page.server_count};
    for (; hello.server < hello.server_count; hello.server++) {
        struct link *link = &servers->links[hello.server];

        link->index = (int)hello.server;
        link->address = &servers->page.servers[hello.server];
        if (!dial(link, &servers->page.private_key, hello) || !link_start(link))
            return CUDA_ERROR_DEVICE_UNAVAILABLE;
    }
    return CUDA_SUCCESS;
}

struct servers *servers_get(void)
{
    static bool watches_forks;

    if (connected || failure)
        return connected;
    pthread_mutex_lock(&lock);
    watches_forks = watches_forks || pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
    if (!connected && !failure) {
        newest = calloc(1, sizeof *newest);
        failure = (int)(newest ? connect_all(newest) : CUDA_ERROR_OUT_OF_MEMORY);
        connected = failure ? NULL : newest;
    }
    pthread_mutex_unlock(&lock);
    return connected;
}

int servers_failure(void)
{
    return failure;
}

int servers_owner(uint64_t address)
{
    struct region region;
    int server = connected ? territory_owner(connected->territory, address) : -1;

    if (server < 0 || address >= TERRITORY_LOW_END || low_ranges_are_free)
        return server;
    return regions_find(address, &region) && region_is_on_device(&region) ? server : -1;
}
