#include "cuda/limiter/lease.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "cuda/limiter/futex.h"
#include "cuda/limiter/report.h"

/* The arbiter's rules, for when it is away. */
#define PACE_FLIGHT_NS (10 * MS)
#define PACE_SHORTEST_REST_NS (30 * MS)
#define PACE_CREDIT_NS (200 * MS)
#define PACE_STUCK_NS (10000 * MS)
#define PACE_STUCK_DEBT_NS (10000 * MS)

/* At the lowest ceiling, with room to spare. */
#define PACE_CREDIBLE_DEBT_NS (200 * PACE_STUCK_NS)

/* Time for the arbiter to close a gate that was set ajar for a drain that has since ended. */
#define STEP_PAUSE_NS MS

/* Takes the descriptor: one that is mapped would keep its locks for as long as the mapping. */
static void *map_file(int fd, size_t size, int protection)
{
    if (fd < 0)
        return NULL;
    bool whole = lseek(fd, 0, SEEK_END) >= (off_t)size;
    void *page = whole ? mmap(NULL, size, protection, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    return page == MAP_FAILED ? NULL : page;
}

bool lease_open(struct lease *lease, const char *uuid)
{
    char ledger[sizeof SLICE_SHARED_DIR + SLICE_UUID_SIZE + sizeof SLICE_LEDGER_SUFFIX];
    snprintf(ledger, sizeof ledger, SLICE_SHARED_DIR "/%s" SLICE_LEDGER_SUFFIX, uuid);

    /* The bell is opened for reading too, so that ringing it never raises SIGPIPE. */
    *lease = (struct lease){
        .page = map_file(slice_grant_open(uuid, SLICE_GRANT_SUFFIX, O_RDONLY), sizeof *lease->page,
                         PROT_READ),
        .ledger = map_file(open(SLICE_PATH(ledger), O_RDWR | O_CLOEXEC | O_NONBLOCK),
                           sizeof *lease->ledger, PROT_READ | PROT_WRITE),
        .fd = slice_grant_open(uuid, SLICE_GRANT_SUFFIX, O_RDONLY),
        .bell_fd = slice_grant_open(uuid, SLICE_BELL_SUFFIX, O_RDWR),
    };
    snprintf(lease->allowance.card.uuid, SLICE_UUID_SIZE, "%s", uuid);
    if (lease->page && slice_grant_valid(lease->page) && lease->ledger && lease->fd >= 0 &&
        lease->bell_fd >= 0)
        return true;

    report("refusing to use the GPU: the grant or the ledger of %s is missing or damaged", uuid);
    if (lease->page)
        munmap((void *)lease->page, sizeof *lease->page);
    if (lease->ledger)
        munmap(lease->ledger, sizeof *lease->ledger);
    lease_abandon(lease);
    lease->page = NULL;
    return false;
}

void lease_abandon(struct lease *lease)
{
    close(lease->fd);
    close(lease->bell_fd);
    lease->fd = lease->bell_fd = -1;
}

static void set_lock(const struct lease *lease, off_t byte, bool locked)
{
    struct flock lock = slice_grant_lock(locked ? F_RDLCK : F_UNLCK, byte, 1);
    fcntl(lease->fd, F_OFD_SETLK, &lock);
}

static void set_waiting(struct lease *lease, bool waiting)
{
    lease->waiting = waiting;
    set_lock(lease, SLICE_WAITING_BYTE, waiting);
}

static void set_working(const struct lease *lease, bool working)
{
    set_lock(lease, SLICE_WORKING_BYTE(slice_grant_turn(lease->word)), working);
}

/* A bell that is full has been rung. */
static void ring(const struct lease *lease)
{
    while (write(lease->bell_fd, "", 1) < 0 && errno == EINTR)
        continue;
}

static bool arbiter_is_away(struct lease *lease, uint32_t word)
{
    int64_t now_ns = monotonic_ns();
    uint32_t beat = lease->page->beat;
    lease->silence_ns = beat == lease->beat ? lease->silence_ns + now_ns - lease->looked_ns : 0;
    lease->beat = beat;
    lease->looked_ns = now_ns;
    return slice_grant_gate(word) == SLICE_GATE_UNATTENDED || lease->silence_ns > SLICE_SILENCE_NS;
}

/*
 * Moves the time at which the claim is next under its ceiling, and returns how far off that is.
 * Any of its processes can write anything there, so bound it.
 */
static int64_t postpone(struct lease *lease, int64_t from_ns, int64_t cost_ns, bool stuck)
{
    int64_t now_ns = monotonic_ns();
    int64_t seen_ns = lease->ledger->pace_due_ns;
    int64_t due_ns;
    do {
        bool capped = stuck || seen_ns > now_ns + PACE_CREDIBLE_DEBT_NS;
        due_ns = MAX(seen_ns, from_ns - PACE_CREDIT_NS);
        due_ns = (capped ? MIN(due_ns, now_ns + PACE_STUCK_DEBT_NS - cost_ns) : due_ns) + cost_ns;
    } while (!atomic_compare_exchange_weak(&lease->ledger->pace_due_ns, &seen_ns, due_ns));
    return due_ns - now_ns;
}

/* Charges the claim for the turn so far, less what its other processes have paid for. */
static int64_t pay(struct lease *lease)
{
    int64_t now_ns = monotonic_ns();
    int64_t paid_ns = atomic_exchange(&lease->ledger->pace_paid_ns, now_ns);
    int64_t from_ns = MIN(MAX(paid_ns, lease->charged_ns), now_ns);
    bool stuck = now_ns - lease->charged_ns >= PACE_STUCK_NS;
    lease->charged_ns = now_ns;

    allowance_refresh(&lease->allowance);
    int64_t percent = lease->allowance.card.compute_limit_percent;
    return postpone(lease, from_ns, (now_ns - from_ns) * 100 / (percent > 0 ? percent : 100),
                    stuck);
}

/* The arbiter closes the gate and then looks for work; we say so and then look at the gate. */
static bool begin_turn(struct lease *lease, uint32_t word, bool paced)
{
    lease->word = word;
    lease->paced = paced;
    lease->charged_ns = monotonic_ns();
    set_working(lease, true);
    if (lease->page->word != word) {
        set_working(lease, false);
        ring(lease);
        return false;
    }
    set_waiting(lease, false);
    return true;
}

enum turn lease_await(struct lease *lease)
{
    if (!lease->waiting) {
        lease->looked_ns = monotonic_ns();
        set_waiting(lease, true);
        ring(lease);
    }
    for (;;) {
        uint32_t word = lease->page->word;
        enum slice_gate gate = slice_grant_gate(word);
        int64_t nap_ns = SLICE_BEAT_NS * 2;

        if (gate == SLICE_GATE_FREE) {
            set_waiting(lease, false);
            ring(lease);
            return TURN_NEEDLESS;
        }
        if (arbiter_is_away(lease, word)) {
            int64_t delay_ns = postpone(lease, monotonic_ns(), 0, false);
            if (delay_ns <= 0 && begin_turn(lease, word, true))
                return TURN_WHOLE;
            nap_ns = MIN(MAX(delay_ns, 0), nap_ns);
        } else if (gate == SLICE_GATE_OPEN && begin_turn(lease, word, false)) {
            return TURN_WHOLE;
        } else if (gate == SLICE_GATE_AJAR) {
            if (!futex_wait(&lease->page->word, word, STEP_PAUSE_NS) &&
                begin_turn(lease, word, false))
                return TURN_STEP;
            continue;
        }
        futex_wait(&lease->page->word, word, nap_ns);
    }
}

bool lease_holds(struct lease *lease)
{
    uint32_t word = lease->page->word;
    return word == lease->word && arbiter_is_away(lease, word) == lease->paced &&
           (!lease->paced || pay(lease) < PACE_SHORTEST_REST_NS);
}

int64_t lease_flight_ns(const struct lease *lease)
{
    return lease->paced ? PACE_FLIGHT_NS : lease->page->flight_ns;
}

void lease_end(struct lease *lease, bool more)
{
    if (lease->paced)
        pay(lease);
    if (more)
        set_waiting(lease, true);
    set_working(lease, false);
    ring(lease);
}
