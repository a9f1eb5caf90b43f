#include "controller/core/notices.h"

void cluster_notify(struct cluster *cluster, const struct assignment *about, const char *reason,
                    const char *format, ...)
{
    va_list args;

    va_start(args, format);
    *vec_add(&cluster->notices) =
        (struct notice){xasprintf("%s/%s", about->namespace, about->claim), reason,
                        .message = xvasprintf(format, args)};
    va_end(args);
}

void cluster_warn_unsuspended(struct cluster *cluster, const struct assignment *about,
                              const char *why)
{
    cluster_notify(cluster, about, "SuspendFailed", "evicted instead of suspended, since %s", why);
    cluster->notices.items[cluster->notices.count - 1].warning = true;
}

void cluster_warn_host(struct cluster *cluster, const struct host *host, const char *reason,
                       const char *format, ...)
{
    va_list args;

    va_start(args, format);
    *vec_add(&cluster->notices) = (struct notice){.node = xstrdup(host->name),
                                                  .reason = reason,
                                                  .message = xvasprintf(format, args),
                                                  .warning = true};
    va_end(args);
}

void cluster_clear_notices(struct cluster *cluster)
{
    vec_foreach(notice, &cluster->notices) {
        free(notice->claim);
        free(notice->node);
        free(notice->message);
    }
    vec_done(&cluster->notices);
}
