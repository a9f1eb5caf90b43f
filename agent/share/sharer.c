#include "agent/share/sharer.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "agent/share/arbiter.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/slice/page_file.h"
#include "lib/slice/slice.h"

/* A bell that rings more often than this goes unheard for the rest of the period. */
#define RINGS_PER_PERIOD 100
#define RING_PERIOD_NS (10 * MS)

/* The I/O behind one seat. */
struct wire {
    struct grant grant;
    bool rang;    /* or we must look as if it had */
    bool stirred; /* it really did */
    int rings;
    int64_t period_end_ns;
};

struct member {
    struct party party; /* first, so that the arbiter's list is also ours */
    char *dir;
    struct wire *wires;
    bool listed;
};

struct sharer {
    pthread_t thread;
    pthread_mutex_t lock; /* over all that follows */
    int epoll_fd, wake_fd;
    bool stopping;
    struct arbiter arbiter;
    struct strings cards; /* a seat's card is an index here */
};

static struct member *member_of(struct party *party)
{
    return (struct member *)party;
}

static void member_free(struct member *member)
{
    for (size_t i = 0; i < member->party.seats.count; i++)
        grant_close(&member->wires[i].grant);
    vec_done(&member->party.seats);
    free(member->wires);
    free(member->dir);
    free(member);
}

static int listen_to(const struct sharer *sharer, struct wire *wire, int operation, bool listen)
{
    struct epoll_event event = {.events = listen ? EPOLLIN : 0, .data.ptr = wire};
    return epoll_ctl(sharer->epoll_fd, operation, wire->grant.bell_fd, &event);
}

static void hear_bells(struct sharer *sharer, int64_t now_ns)
{
    struct epoll_event events[64];
    int count = epoll_wait(sharer->epoll_fd, events, ARRAY_SIZE(events), 0);
    for (int i = 0; i < count; i++) {
        struct wire *wire = events[i].data.ptr;
        if (!wire) {
            eventfd_read(sharer->wake_fd, &(eventfd_t){0});
            continue;
        }
        bell_hush(wire->grant.bell_fd);
        wire->rang = wire->stirred = true;
        if (now_ns >= wire->period_end_ns) {
            wire->period_end_ns = now_ns + RING_PERIOD_NS;
            wire->rings = 0;
        }
        if (++wire->rings == RINGS_PER_PERIOD)
            listen_to(sharer, wire, EPOLL_CTL_MOD, false);
    }
}

/* A process that dies rings no bell, so those that may be working are asked every time. */
static void observe(struct sharer *sharer, struct member *member, int64_t now_ns)
{
    for (size_t i = 0; i < member->party.seats.count; i++) {
        struct seat *seat = &member->party.seats.items[i];
        struct wire *wire = &member->wires[i];
        if (wire->rings == RINGS_PER_PERIOD && now_ns >= wire->period_end_ns) {
            listen_to(sharer, wire, EPOLL_CTL_MOD, true);
            wire->rings = 0;
        }
        if (wire->rang || seat->charged || seat->gate == SLICE_GATE_AJAR)
            seat->demand = grant_read_demand(&wire->grant);
        seat->stirred = wire->stirred;
        wire->rang = wire->stirred = false;
    }
}

/* Returns when the member's wires next need a look. */
static int64_t publish(struct member *member, int64_t now_ns)
{
    int64_t next_ns = ARBITER_NEVER;
    for (size_t i = 0; i < member->party.seats.count; i++) {
        const struct seat *seat = &member->party.seats.items[i];
        struct wire *wire = &member->wires[i];
        wire->grant.page->flight_ns = seat->flight_ns;
        wire->grant.page->used_permille = seat->used_permille;
        wire->grant.page->beat++;

        /* A process may have started work just before the gate closed. */
        if (grant_set_gate(&wire->grant, seat->gate) && seat->gate != SLICE_GATE_OPEN) {
            wire->rang = true;
            next_ns = now_ns;
        }
        if (wire->rings == RINGS_PER_PERIOD)
            next_ns = MIN(next_ns, wire->period_end_ns);
    }
    return next_ns;
}

static int64_t step(struct sharer *sharer)
{
    int64_t now_ns = clock_monotonic_ns();
    hear_bells(sharer, now_ns);
    vec_foreach(party, &sharer->arbiter.parties)
        observe(sharer, member_of(*party), now_ns);

    int64_t next_ns = arbiter_step(&sharer->arbiter, now_ns);
    vec_foreach(party, &sharer->arbiter.parties) {
        int64_t member_next_ns = publish(member_of(*party), now_ns);
        next_ns = MIN(next_ns, member_next_ns);
    }
    return next_ns;
}

/* Events are fetched later, under the lock, since their wires may be freed meanwhile. */
static void sleep_until(const struct sharer *sharer, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_monotonic_ns();
    struct timespec left = {left_ns / (1000 * MS), left_ns % (1000 * MS)};
    struct pollfd bells = {.fd = sharer->epoll_fd, .events = POLLIN};
    if (left_ns > 0)
        ppoll(&bells, 1, deadline_ns == ARBITER_NEVER ? NULL : &left, NULL);
}

static void *run(void *data)
{
    struct sharer *sharer = data;
    pthread_mutex_lock(&sharer->lock);
    while (!sharer->stopping) {
        int64_t next_ns = step(sharer);
        pthread_mutex_unlock(&sharer->lock);
        sleep_until(sharer, next_ns);
        pthread_mutex_lock(&sharer->lock);
    }
    pthread_mutex_unlock(&sharer->lock);
    return NULL;
}

int sharer_new(struct sharer **ret, struct error *err)
{
    auto_free struct sharer *sharer = xnew(struct sharer);
    sharer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sharer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sharer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    struct epoll_event wake = {.events = EPOLLIN};
    if (sharer->epoll_fd < 0 || sharer->wake_fd < 0 ||
        epoll_ctl(sharer->epoll_fd, EPOLL_CTL_ADD, sharer->wake_fd, &wake) < 0 ||
        thread_start(&sharer->thread, run, sharer) < 0) {
        int result = error_set(err, errno, "start sharing out GPU time: %m");
        cleanup_fd(&sharer->epoll_fd);
        cleanup_fd(&sharer->wake_fd);
        return result;
    }
    *ret = take(sharer);
    return 0;
}

void sharer_free(struct sharer *sharer)
{
    if (!sharer)
        return;
    pthread_mutex_lock(&sharer->lock);
    sharer->stopping = true;
    eventfd_write(sharer->wake_fd, 1);
    pthread_mutex_unlock(&sharer->lock);
    pthread_join(sharer->thread, NULL);

    vec_foreach(party, &sharer->arbiter.parties)
        member_free(member_of(*party));
    vec_done(&sharer->arbiter.parties);
    strings_done(&sharer->cards);
    close(sharer->epoll_fd);
    close(sharer->wake_fd);
    free(sharer);
}

static int add_seat(struct sharer *sharer, struct member *member, const char *uuid,
                    struct error *err)
{
    size_t card = 0;
    while (card < sharer->cards.count && !text_equal(sharer->cards.items[card], uuid))
        card++;
    if (card == ARBITER_MAX_CARDS)
        return error_set(err, ERANGE, "more than %d cards are in use", ARBITER_MAX_CARDS);
    if (card == sharer->cards.count)
        strings_add(&sharer->cards, uuid);

    struct wire *wire = &member->wires[member->party.seats.count];
    if (grant_open(member->dir, uuid, &wire->grant, err) < 0)
        return -err->code;
    wire->rang = true;
    vec_add(&member->party.seats)->card = (int)card;
    if (listen_to(sharer, wire, EPOLL_CTL_ADD, true) < 0)
        return error_set(err, errno, "listen to the bell of %s: %m", uuid);
    return 0;
}

static struct member *add_member(struct sharer *sharer, const char *dir,
                                 const struct slice_limits *limits, struct error *err)
{
    struct member *member = xnew(struct member);
    member->dir = xstrdup(dir);
    member->wires = xcalloc(limits->card_count + 1, sizeof *member->wires);
    for (size_t i = 0; i < limits->card_count; i++) {
        if (add_seat(sharer, member, limits->cards[i].uuid, err) < 0) {
            member_free(member);
            return NULL;
        }
    }
    *vec_add(&sharer->arbiter.parties) = &member->party;
    return member;
}

static bool has_cards(const struct member *member, const struct slice_limits *limits)
{
    bool same = member->party.seats.count == limits->card_count;
    for (size_t i = 0; same && i < limits->card_count; i++)
        same = grant_is_current(&member->wires[i].grant, member->dir, limits->cards[i].uuid);
    return same;
}

static int follow_claim(struct sharer *sharer, const struct sharer_claim *claim, struct error *err)
{
    struct slice_limits limits;
    if (slice_read_limits(claim->dir, &limits, err) < 0)
        return -err->code;

    pthread_mutex_lock(&sharer->lock);
    struct member *member = NULL;
    vec_foreach(party, &sharer->arbiter.parties)
        if (text_equal(member_of(*party)->dir, claim->dir) && has_cards(member_of(*party), &limits))
            member = member_of(*party);
    if (!member)
        member = add_member(sharer, claim->dir, &limits, err);
    if (member) {
        member->listed = true;
        member->party.priority = claim->priority;
        for (size_t i = 0; i < limits.card_count; i++) {
            member->party.seats.items[i].request_percent = limits.cards[i].compute_request_percent;
            member->party.seats.items[i].limit_percent = limits.cards[i].compute_limit_percent;
        }
    }
    pthread_mutex_unlock(&sharer->lock);
    return member ? 0 : -err->code;
}

int sharer_follow(struct sharer *sharer, const struct sharer_claims *claims, struct error *err)
{
    int result = 0;
    vec_foreach(claim, claims)
        if (follow_claim(sharer, claim, err) < 0)
            result = error_wrap(err, "share out GPU time");

    pthread_mutex_lock(&sharer->lock);
    for (size_t i = sharer->arbiter.parties.count; i-- > 0;) {
        struct member *member = member_of(sharer->arbiter.parties.items[i]);
        if (member->listed) {
            member->listed = false;
        } else {
            vec_remove(&sharer->arbiter.parties, i);
            member_free(member);
        }
    }
    eventfd_write(sharer->wake_fd, 1);
    pthread_mutex_unlock(&sharer->lock);
    return result;
}

void sharer_claims_done(struct sharer_claims *claims)
{
    vec_foreach(claim, claims)
        free(claim->dir);
    vec_done(claims);
}
