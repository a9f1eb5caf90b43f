#include "lib/kube/pacer.h"

#include "lib/base/backoff.h"

#define FIRST_BACKOFF_MS 800
#define MAX_BACKOFF_MS 30000
#define NOT_SERVED_RETRY_MS 500

static int64_t back_off(struct pacer *pacer)
{
    int64_t wait_ms = backoff_ms(FIRST_BACKOFF_MS, MAX_BACKOFF_MS, pacer->failures);

    pacer->failures += wait_ms < MAX_BACKOFF_MS;
    return wait_ms;
}

int64_t pacer_list_ended(struct pacer *pacer, int status)
{
    /* Pages that outlived their snapshot would do so again, but a single reply cannot. */
    pacer->unpaged = status == 410;
    pacer->watching = status == 200;

    /* Failures are not forgotten yet: a watch that always fails must not cause a storm of lists. */
    if (status == 200)
        return 0;
    /* A chart installs its CRDs and its programs at once. */
    return status == 404 ? NOT_SERVED_RETRY_MS : back_off(pacer);
}

int64_t pacer_watch_ended(struct pacer *pacer, struct watch_outcome outcome)
{
    /* Only a list helps when our version is too old (410) or too new (504), when the kind has gone
     * (404), or when the server cannot produce the next event (500). */
    pacer->watching = !outcome.garbled && outcome.status != 410 && outcome.status != 504 &&
                      outcome.status != 404 && outcome.status != 500;
    if (outcome.worked)
        pacer->failures = 0;
    return outcome.worked && outcome.status == 200 ? 0 : back_off(pacer);
}
