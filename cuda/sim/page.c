#include "cuda/sim/page.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/sim/node.h"

/* Unlike F_GETLK, this sees the caller's own locks. The headers of glibc 2.17 lack it. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#endif

bool sim_card_open(const char *root, int minor, int access, struct sim_card_file *ret)
{
    char path[PATH_MAX + sizeof SIM_CARD_FILE + 16];
    snprintf(path, sizeof path, "%s" SIM_CARD_FILE, root, minor);
    int fd = open(path, access | O_CLOEXEC);
    if (fd < 0)
        return false;

    int protection = access == O_RDWR ? PROT_READ | PROT_WRITE : PROT_READ;
    void *page = lseek(fd, 0, SEEK_END) == sizeof(struct sim_page)
                     ? mmap(NULL, sizeof(struct sim_page), protection, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
    if (page == MAP_FAILED) {
        close(fd);
        return false;
    }
    *ret = (struct sim_card_file){fd, page};
    return true;
}

void sim_card_close(struct sim_card_file *file)
{
    if (!file->page)
        return;
    munmap(file->page, sizeof *file->page);
    close(file->fd);
    file->page = NULL;
}

struct flock sim_tenant_lock(int index)
{
    const off_t size = sizeof(struct sim_tenant);
    const off_t first = offsetof(struct sim_page, tenants);
    return (struct flock){.l_type = F_WRLCK, .l_start = first + index * size, .l_len = size};
}

bool sim_tenant_lives(const struct sim_card_file *file, int index, int *pid)
{
    struct flock lock = sim_tenant_lock(index);
    if (fcntl(file->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return false;
    if (pid)
        *pid = lock.l_pid;
    return true;
}

void sim_card_census(const struct sim_card_file *file, struct sim_record *ret)
{
    const struct sim_page *page = file->page;
    ret->now_ns = sim_now_ns();
    ret->gpu_ns = page->timeline.usage.total_ns;
    ret->switches = page->timeline.switches;
    ret->used_bytes = page->faults.outsider_bytes;
    ret->count = 0;

    for (int i = 0; i < sim_min(page->tenants_seen, SIM_MAX_TENANTS); i++) {
        const struct sim_tenant *tenant = &page->tenants[i];
        struct sim_process process = {.pid = tenant->pid,
                                      .seat = i,
                                      .gpu_ns = tenant->usage.total_ns,
                                      .kernels = tenant->kernels};
        process.alive = sim_tenant_lives(file, i, &process.pid);
        if (process.alive) {
            process.contexts = tenant->contexts;
            process.bytes = tenant->bytes;
        }
        ret->used_bytes += process.bytes;
        ret->processes[ret->count++] = process;
    }
    ret->used_bytes = sim_min(ret->used_bytes, page->usable_bytes);
    ret->free_bytes = page->usable_bytes - ret->used_bytes;
}

bool sim_record_read(const char *root, int minor, struct sim_record *ret)
{
    struct sim_card_file file;
    if (!sim_card_open(root, minor, O_RDONLY, &file))
        return false;
    sim_card_census(&file, ret);
    sim_card_close(&file);
    return true;
}

struct sim_process sim_record_process(const struct sim_record *record, int pid)
{
    struct sim_process found = {0};
    for (int i = 0; i < record->count && !found.alive; i++)
        if (record->processes[i].pid == pid)
            found = record->processes[i];
    return found;
}

void sim_usage_add(struct sim_usage *usage, int64_t start_ns, int64_t length_ns)
{
    int64_t number = start_ns / SIM_PERIOD_NS;
    struct sim_period *period = &usage->periods[number % SIM_PERIODS_KEPT];
    if (period->number != number) {
        period->busy_ns = 0;
        period->number = number;
    }
    period->busy_ns += length_ns;
    usage->total_ns += length_ns;
}

unsigned sim_usage_percent(const struct sim_usage *usage, int64_t period)
{
    const struct sim_period *kept = &usage->periods[period % SIM_PERIODS_KEPT];
    int64_t busy_ns = kept->number == period ? sim_min(kept->busy_ns, SIM_PERIOD_NS) : 0;
    return (unsigned)((busy_ns * 100 + SIM_PERIOD_NS / 2) / SIM_PERIOD_NS);
}

void sim_xid_raise(struct sim_faults *faults, uint32_t xid)
{
    uint64_t number = (uint64_t)faults->xid_count++;
    faults->xids[number % SIM_XIDS_KEPT] = (int64_t)((number + 1) << 32 | xid);
}
