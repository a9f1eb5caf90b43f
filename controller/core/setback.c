#include "controller/core/setback.h"

#include "lib/api/extremes.h"

struct setback {
    char uid[UID_SIZE]; /* of the last pod that failed */
    int64_t wait_ms, forget_ms;
};

int64_t setback_note(struct cluster *cluster, const struct pod *pod, struct patience patience,
                     int64_t now_ms)
{
    struct setback *setback = map_get(&cluster->setbacks, pod->meta.key) ?: xnew(struct setback);

    map_put(&cluster->setbacks, pod->meta.key, setback);
    if (!text_equal(setback->uid, pod->meta.uid)) {
        text_copy(setback->uid, sizeof setback->uid, pod->meta.uid);
        setback->wait_ms = smaller(2 * setback->wait_ms ?: patience.first_ms, patience.longest_ms);
    }
    setback->forget_ms = now_ms + setback->wait_ms + patience.longest_ms;
    return pod->meta.created_ms + setback->wait_ms;
}

void setbacks_expire(struct cluster *cluster, int64_t now_ms)
{
    const struct setback *setback;

    map_foreach(setback, cursor, &cluster->setbacks)
        if (now_ms >= setback->forget_ms)
            free(map_remove(&cluster->setbacks, cursor.key));
}
