#include "agent/tenants.h"

#include <fcntl.h>
#include <sys/file.h>

#include "agent/kubelet/cdi.h"
#include "agent/limiter.h"
#include "agent/link.h"
#include "agent/remote_kit.h"
#include "agent/slices.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

static int lock_state(struct tenants *tenants, struct error *err)
{
    const char *directory = tenants->settings->state_dir;

    if (file_make_directories(directory, 0755, err) < 0)
        return -err->code;
    tenants->lock_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (tenants->lock_fd < 0)
        return error_set(err, errno, "open %s: %m", directory);
    if (flock(tenants->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, errno, "lock %s, which another agent may be using: %m", directory);
    return 0;
}

static int read_boot_id(char **ret, struct error *err)
{
    auto_buffer struct buffer text = {0};
    if (file_read("/proc/sys/kernel/random/boot_id", 64, &text, err) < 0)
        return -err->code;
    *ret = xstrndup(buffer_text(&text), strcspn(buffer_text(&text), "\n"));
    return 0;
}

int tenants_new(const struct settings *settings, struct tenants **ret, struct error *err)
{
    struct tenants *tenants = xnew(struct tenants);
    *tenants = (struct tenants){
        .settings = settings,
        .records_dir = xasprintf("%s/handles", settings->state_dir),
        .slices_dir = xasprintf("%s/slices", settings->state_dir),
        .limiters_dir = xasprintf("%s/limiter", settings->state_dir),
        .links_dir = xasprintf("%s/links", settings->state_dir),
        .remote_kits_dir = xasprintf("%s/remote", settings->state_dir),
        .lock_fd = -1,
        .untidy = true,
    };

    if (lock_state(tenants, err) < 0 || read_boot_id(&tenants->boot_id, err) < 0 ||
        limiter_version(settings->limiter_dir, &tenants->limiter, err) < 0 ||
        file_make_directories(settings->cdi_dir, 0755, err) < 0 ||
        file_make_directories(tenants->records_dir, 0700, err) < 0 ||
        file_make_directories(tenants->slices_dir, 0700, err) < 0 ||
        file_make_directories(tenants->limiters_dir, 0700, err) < 0 ||
        file_make_directories(tenants->links_dir, 0700, err) < 0 ||
        file_make_directories(tenants->remote_kits_dir, 0700, err) < 0 ||
        records_load(tenants->records_dir, tenants->boot_id, &tenants->records, err) < 0) {
        tenants_free(tenants);
        return -err->code;
    }
    *ret = tenants;
    return 0;
}

void tenants_free(struct tenants *tenants)
{
    if (!tenants)
        return;
    struct record *record;
    map_foreach(record, cursor, &tenants->records)
        record_free(record);
    map_done(&tenants->records, NULL);
    cleanup_fd(&tenants->lock_fd);
    free(tenants->records_dir);
    free(tenants->slices_dir);
    free(tenants->limiters_dir);
    free(tenants->links_dir);
    free(tenants->remote_kits_dir);
    free(tenants->remote_kit);
    free(tenants->boot_id);
    free(tenants->limiter);
    free(tenants);
}

static void observe_slice(const struct tenants *tenants, const struct assignment *assignment,
                          struct observation *seen)
{
    vec_foreach(allocation, &assignment->allocations) {
        if (guard_use_mib(seen, assignment->claim_uid, allocation->gpu) > 0)
            continue;
        int64_t mib = slices_use_mib(tenants->slices_dir, assignment->claim_uid, allocation->gpu);
        if (mib > 0)
            *vec_add(&seen->uses) = (struct use){assignment->claim_uid, allocation->gpu, mib};
    }
}

struct observation tenants_observe(const struct tenants *tenants, const struct assignments *ledger,
                                   const struct survey *survey)
{
    struct observation seen = {clock_monotonic_ms(), ledger, &tenants->records, survey, {0}};
    const struct record *record;

    map_foreach(record, cursor, &tenants->records)
        vec_foreach(assignment, &record->assignments)
            if (assignment->mode != MODE_PHYSICAL)
                observe_slice(tenants, assignment, &seen);
    return seen;
}

struct assignment_list tenants_slices(const struct tenants *tenants)
{
    struct assignment_list list = {0};
    struct map seen = {0};
    const struct record *record;

    /* A record that has ended may be of the claim's earlier cards. */
    for (int ended = 0; ended < 2; ended++)
        map_foreach(record, cursor, &tenants->records)
            vec_foreach(assignment, &record->assignments)
                if ((record->ended_ms != 0) == ended && assignment->mode != MODE_PHYSICAL &&
                    !map_put(&seen, assignment->claim_uid, assignment))
                    *vec_add(&list) = assignment;
    map_done(&seen, NULL);
    return list;
}

void observation_done(struct observation *seen)
{
    vec_done(&seen->uses);
}

struct record *tenants_draft(const struct tenants *tenants, const struct record *handle)
{
    const struct record *earlier = map_get(&tenants->records, handle->uid);
    struct record *record = record_new(handle->namespace, handle->name, handle->uid);

    record->limiter = xstrdup(earlier && earlier->limiter ? earlier->limiter : tenants->limiter);
    record->remote_kit = xstrdup(earlier ? earlier->remote_kit : NULL);
    return record;
}

int tenants_choose_remote_kit(struct tenants *tenants, struct record *draft, struct error *err)
{
    auto_kit struct kit kit = {0};

    if (!tenants->remote_kit && (remote_kit_read(tenants->settings, &kit, err) < 0 ||
                                 kit_version(&kit, &tenants->remote_kit, err) < 0)) {
        err->code = ENOTSUP; /* it will not come by waiting */
        return error_wrap(err, "read the files for remote claims");
    }
    if (!draft->remote_kit)
        draft->remote_kit = xstrdup(tenants->remote_kit);
    return 0;
}

struct container_sources tenants_sources(const struct tenants *tenants, const struct record *record,
                                         const struct survey *survey)
{
    bool linked = record->remote_kit != NULL;

    return (struct container_sources){
        .host_root = tenants->settings->driver.host_root,
        .survey = survey,
        .limiter_dir = xasprintf("%s/%s", tenants->limiters_dir, record->limiter),
        .slices_dir = tenants->slices_dir,
        .remote_kit_dir =
            linked ? xasprintf("%s/%s", tenants->remote_kits_dir, record->remote_kit) : NULL,
        .link_dir = linked ? slices_path(tenants->links_dir, record->uid) : NULL,
    };
}

static int add_link(const struct tenants *tenants, const struct record *record,
                    const struct container_sources *sources, struct error *err)
{
    auto_kit struct kit kit = {0};

    if (text_equal(record->remote_kit, tenants->remote_kit) &&
        (remote_kit_read(tenants->settings, &kit, err) < 0 ||
         kit_install(&kit, sources->remote_kit_dir, err) < 0))
        return error_wrap(err, "install the files for remote claims");
    if (slices_mount(tenants->links_dir, sources->link_dir, err) < 0 ||
        link_create(sources->link_dir, record->client ? LINK_CLIENT : LINK_SERVER, err) < 0)
        return error_wrap(err, "make its key");
    return 0;
}

int tenants_enter(struct tenants *tenants, struct record *draft, struct error *err)
{
    auto_cleanup(container_sources_done) struct container_sources sources =
        tenants_sources(tenants, draft, NULL);

    if (record_save(draft, tenants->records_dir, tenants->boot_id, err) < 0) {
        record_free(draft);
        return -err->code;
    }
    record_free(map_put(&tenants->records, draft->uid, draft));
    if (text_equal(draft->limiter, tenants->limiter) &&
        limiter_install(tenants->settings->limiter_dir, sources.limiter_dir, err) < 0)
        return -err->code;
    return record_has_link(draft) ? add_link(tenants, draft, &sources, err) : 0;
}

/* A pod that is prepared again keeps what was settled the first time: its containers may be
 * running, on an earlier limiter and with memory of their own. */
static struct record *draft_record(const struct tenants *tenants, const struct observation *seen,
                                   const struct record *handle)
{
    const struct record *earlier = map_get(&tenants->records, handle->uid);
    struct record *record = tenants_draft(tenants, handle);

    record_take_assignments(record, seen->ledger);
    vec_foreach(card, &seen->survey->cards) {
        int64_t mib = earlier ? record_baseline_mib(earlier, card->gpu.uuid)
                              : guard_unexplained_mib(seen, card);
        if (mib > 0)
            *vec_add(&record->baselines) = (struct baseline){xstrdup(card->gpu.uuid), mib};
    }
    return record;
}

static int collect_edits(const struct container_sources *sources, const struct record *record,
                         json_t *all, struct error *err)
{
    vec_foreach(assignment, &record->assignments) {
        json_t *edits;
        if (container_edits(sources, assignment, &edits, err) < 0)
            return -err->code;
        json_object_set_new(all, assignment->claim_uid, edits);
    }
    return 0;
}

int tenants_admit(struct tenants *tenants, const struct observation *seen,
                  const struct record *handle, struct error *err)
{
    const struct settings *settings = tenants->settings;
    auto_cleanup(record_freep) struct record *draft = draft_record(tenants, seen, handle);
    if (record_has_link(draft) && tenants_choose_remote_kit(tenants, draft, err) < 0)
        return -err->code;

    auto_cleanup(container_sources_done) struct container_sources sources =
        tenants_sources(tenants, draft, seen->survey);
    auto_json json_t *edits = json_build("{}");
    struct record *record = draft;

    if (collect_edits(&sources, draft, edits, err) < 0 ||
        tenants_enter(tenants, take(draft), err) < 0)
        return -err->code;
    vec_foreach(assignment, &record->assignments)
        if (assignment->mode != MODE_PHYSICAL &&
            slices_write(tenants->slices_dir, assignment, err) < 0)
            return -err->code;
    record->applied = true;
    return cdi_write(settings->cdi_dir, record->uid, edits, err);
}

void tenants_save_if_possible(const struct tenants *tenants, const struct record *record)
{
    struct error err;
    if (record_save(record, tenants->records_dir, tenants->boot_id, &err) < 0)
        log_warn("%s", err.message);
}

int tenants_end(struct tenants *tenants, const char *handle_uid, struct error *err)
{
    struct record *record = map_get(&tenants->records, handle_uid);
    if (!record)
        return 0;

    if (cdi_remove(tenants->settings->cdi_dir, record->uid, err) < 0)
        return -err->code;
    if (!record->ended_ms) {
        log_info("released %s/%s", record->namespace, record->name);
        record->ended_ms = record->active_ms = clock_monotonic_ms();
        tenants_save_if_possible(tenants, record);
    }
    return 0;
}
