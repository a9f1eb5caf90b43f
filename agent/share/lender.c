#include "agent/share/lender.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "agent/share/borrower.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/slice/page_file.h"
#include "lib/slice/slice.h"

#define SOON_MS 200
#define MOST_STEPS_AT_ONCE 4

/* However often tenants ring, the thread rests this many times as long as it has worked. */
#define REST_FACTOR 4

/* Small changes of the figure are not worth a write to the API server. */
#define HELD_STEP_MIB 64

struct lender {
    pthread_t thread;
    pthread_mutex_t lock; /* over all that follows */
    int epoll_fd, wake_fd, news_fd;
    bool stopping;
    struct VEC(struct borrower *) borrowers;
    struct apportionment apportionment;
    int64_t unbooked_mib, unbooked_once_shrunk_mib, held_mib;
};

static int64_t sum_held_mib(const struct lender *lender)
{
    int64_t mib = 0;
    vec_foreach(borrower, &lender->borrowers)
        mib += borrower_held_mib(*borrower);
    return mib;
}

static void lead(const struct lender *lender, struct borrower *borrower, int64_t now_ms)
{
    struct parting_news news = {.wanted = borrower->suspend, .usage = borrower->usage};
    int64_t mib = slice_mib(borrower->usage.memory_bytes);

    news.affordable = news.wanted && (mib == 0 || mib - borrower_held_mib(borrower) <=
                                                      lender->unbooked_mib - sum_held_mib(lender));
    parting_step(&borrower->parting, &news, now_ms);
    vec_foreach(tenure, &borrower->tenures) {
        tenure->stake.yields = borrower->suspend;
        tenure->stake.away = parting_is_done(&borrower->parting, &borrower->usage);
    }
}

static enum apportion_again step_once(struct lender *lender)
{
    int64_t now_ms = clock_monotonic_ms();
    bool news = false, parting = false;

    vec_foreach(borrower, &lender->borrowers)
        borrower_read_use(*borrower);
    vec_foreach(borrower, &lender->borrowers)
        lead(lender, *borrower, now_ms);
    lender->apportionment.unpromised_mib = lender->unbooked_once_shrunk_mib - sum_held_mib(lender);
    enum apportion_again again = apportion(&lender->apportionment, now_ms);
    vec_foreach(borrower, &lender->borrowers) {
        news |= borrower_publish(*borrower);
        parting |= (*borrower)->suspend;
    }

    int64_t held_mib = roundup(sum_held_mib(lender), HELD_STEP_MIB);
    if (news || held_mib != lender->held_mib)
        eventfd_write(lender->news_fd, 1);
    lender->held_mib = held_mib;
    return parting ? MAX(again, APPORTION_SOON) : again;
}

/* Returns how long the thread may sleep, as poll takes it. */
static int step(struct lender *lender)
{
    enum apportion_again again = APPORTION_AT_ONCE;

    for (int steps = 0; again == APPORTION_AT_ONCE && steps < MOST_STEPS_AT_ONCE; steps++)
        again = step_once(lender);
    return again == APPORTION_WHEN_ASKED ? -1 : again == APPORTION_SOON ? SOON_MS : 0;
}

static void hush_bells(const struct lender *lender)
{
    struct epoll_event events[64];
    int count = epoll_wait(lender->epoll_fd, events, ARRAY_SIZE(events), 0);
    for (int i = 0; i < count; i++)
        bell_hush(events[i].data.fd);
}

static void *run(void *data)
{
    struct lender *lender = data;

    pthread_mutex_lock(&lender->lock);
    while (!lender->stopping) {
        int64_t began_ns = clock_monotonic_ns();
        hush_bells(lender);
        int timeout_ms = step(lender);
        pthread_mutex_unlock(&lender->lock);

        usleep((useconds_t)MIN((clock_monotonic_ns() - began_ns) * REST_FACTOR / 1000, 100000));
        poll(&(struct pollfd){.fd = lender->epoll_fd, .events = POLLIN}, 1, timeout_ms);
        pthread_mutex_lock(&lender->lock);
    }
    pthread_mutex_unlock(&lender->lock);
    return NULL;
}

static int listen_to(const struct lender *lender, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    return epoll_ctl(lender->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static void close_all(struct lender *lender)
{
    cleanup_fd(&lender->epoll_fd);
    cleanup_fd(&lender->wake_fd);
    cleanup_fd(&lender->news_fd);
}

int lender_new(struct lender **ret, struct error *err)
{
    auto_free struct lender *lender = xnew(struct lender);
    lender->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    lender->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    lender->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    lender->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (lender->epoll_fd < 0 || lender->wake_fd < 0 || lender->news_fd < 0 ||
        listen_to(lender, lender->wake_fd) < 0 || thread_start(&lender->thread, run, lender) < 0) {
        int result = error_set(err, errno, "start lending out GPU memory: %m");
        close_all(lender);
        return result;
    }
    *ret = take(lender);
    return 0;
}

void lender_free(struct lender *lender)
{
    if (!lender)
        return;
    pthread_mutex_lock(&lender->lock);
    lender->stopping = true;
    eventfd_write(lender->wake_fd, 1);
    pthread_mutex_unlock(&lender->lock);
    pthread_join(lender->thread, NULL);

    vec_foreach(borrower, &lender->borrowers)
        borrower_free(*borrower);
    vec_done(&lender->borrowers);
    vec_done(&lender->apportionment.stakes);
    vec_done(&lender->apportionment.capacities_mib);
    close_all(lender);
    free(lender);
}

/* The count, if there is none. */
static size_t position_of(const struct lender_amounts *amounts, const char *uuid)
{
    size_t i = 0;
    while (i < amounts->count && !text_equal(amounts->items[i].uuid, uuid))
        i++;
    return i;
}

static void set_terms(struct lender *lender, struct tenure *tenure, const struct slice_card *card,
                      const struct lender_claim *claim, const struct lender_terms *terms)
{
    struct stake *stake = &tenure->stake;
    size_t held = position_of(&claim->held, card->uuid);

    tenure->card = *card;
    tenure->highest_limit_mib = MAX(tenure->highest_limit_mib, card->memory_limit_mib);
    stake->card = position_of(&terms->cards, card->uuid);
    stake->priority = claim->priority;
    stake->spills = card->traits & SLICE_SPILLS;
    stake->limit_mib = card->memory_limit_mib;
    stake->firm_mib = MAX(stake->spills ? card->memory_request_mib : card->memory_limit_mib,
                          held < claim->held.count ? claim->held.items[held].mib : 0);
    if (stake->card < terms->cards.count)
        *vec_add(&lender->apportionment.stakes) = stake;
    else /* the driver does not tell of its card for now, so nothing changes there */
        stake->overdue = false;
}

static int follow_claim(struct lender *lender, const struct lender_claim *claim,
                        const struct slice_limits *limits, const struct lender_terms *terms,
                        struct error *err)
{
    struct borrower *borrower = NULL;

    vec_foreach(known, &lender->borrowers)
        if (text_equal((*known)->dir, claim->dir) && borrower_is_current(*known, limits))
            borrower = *known;
    if (!borrower) {
        if (borrower_new(claim->dir, limits, &borrower, err) < 0)
            return -err->code;
        *vec_add(&lender->borrowers) = borrower;
        if (borrower->room.page && listen_to(lender, borrower->room.bell_fd) < 0)
            return error_set(err, errno, "listen to the bell of %s: %m", claim->dir);
    }

    borrower->listed = true;
    borrower->suspend = claim->suspend;
    if (borrower->room.page)
        borrower->room.page->keep_free_mib = terms->keep_free_mib;
    for (size_t i = 0; i < limits->card_count; i++)
        set_terms(lender, &borrower->tenures.items[i], &limits->cards[i], claim, terms);
    return 0;
}

/* The cards on which memory may move. Claims on none of them cost the lender nothing. */
static void find_restless_cards(const struct lender_terms *terms, struct strings *uuids)
{
    struct slice_limits limits;

    vec_foreach(claim, &terms->claims) {
        if (slice_read_limits(claim->dir, &limits, &(struct error){0}) < 0)
            continue;
        for (size_t i = 0; i < limits.card_count; i++)
            if (limits.cards[i].traits)
                strings_add(uuids, limits.cards[i].uuid);
    }
}

static int consider(struct lender *lender, const struct lender_claim *claim,
                    const struct lender_terms *terms, const struct strings *restless,
                    struct error *err)
{
    struct slice_limits limits;

    if (slice_read_limits(claim->dir, &limits, err) < 0)
        return -err->code;
    for (size_t i = 0; i < limits.card_count; i++)
        if (claim->suspend || strings_contain(restless, limits.cards[i].uuid))
            return follow_claim(lender, claim, &limits, terms, err);
    borrower_release(claim->dir);
    return 0;
}

static void drop_unlisted(struct lender *lender)
{
    for (size_t i = lender->borrowers.count; i-- > 0;) {
        struct borrower *borrower = lender->borrowers.items[i];
        if (borrower->listed) {
            borrower->listed = false;
        } else {
            vec_remove(&lender->borrowers, i);
            borrower_free(borrower);
        }
    }
}

int lender_follow(struct lender *lender, const struct lender_terms *terms, struct error *err)
{
    struct apportionment *apportionment = &lender->apportionment;
    auto_strings struct strings restless = {0};
    int result = 0;

    find_restless_cards(terms, &restless);
    pthread_mutex_lock(&lender->lock);
    apportionment->stakes.count = apportionment->capacities_mib.count = 0;
    vec_foreach(card, &terms->cards)
        *vec_add(&apportionment->capacities_mib) = card->mib;
    apportionment->host_mib = terms->host_mib;
    apportionment->deadline_ms = terms->deadline_ms;
    lender->unbooked_mib = terms->host_mib - terms->booked_mib;
    lender->unbooked_once_shrunk_mib = terms->host_mib - terms->shrunk_mib;

    vec_foreach(claim, &terms->claims)
        if (consider(lender, claim, terms, &restless, err) < 0)
            result = error_wrap(err, "lend out GPU memory");
    drop_unlisted(lender);
    if (step(lender) >= 0)
        eventfd_write(lender->wake_fd, 1);
    pthread_mutex_unlock(&lender->lock);
    return result;
}

struct lender_verdict lender_verdict_on(struct lender *lender, const char *dir)
{
    struct lender_verdict verdict = {0};

    pthread_mutex_lock(&lender->lock);
    vec_foreach(borrower, &lender->borrowers)
        if (text_equal((*borrower)->dir, dir))
            verdict = (*borrower)->verdict;
    pthread_mutex_unlock(&lender->lock);
    return verdict;
}

int64_t lender_held_mib(struct lender *lender)
{
    pthread_mutex_lock(&lender->lock);
    int64_t mib = lender->held_mib;
    pthread_mutex_unlock(&lender->lock);
    return mib;
}

int lender_news_fd(const struct lender *lender)
{
    return lender->news_fd;
}

void lender_amounts_add(struct lender_amounts *amounts, const char *uuid, int64_t mib)
{
    struct lender_amount *amount = vec_add(amounts);

    text_copy(amount->uuid, sizeof amount->uuid, uuid);
    amount->mib = mib;
}

void lender_terms_done(struct lender_terms *terms)
{
    vec_foreach(claim, &terms->claims) {
        free(claim->dir);
        vec_done(&claim->held);
    }
    vec_done(&terms->claims);
    vec_done(&terms->cards);
}
