/* Prometheus's /metrics, and /healthz, over HTTP from a thread of their own. Requests never touch
 * the queue: they see the snapshot that its loop last published. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "daemon/service/queue.h"
#include "transport/transport.h"

struct metrics_options {
    const char *address; /* HOST:PORT, as in transport/endpoint.h; port 0 takes any free one */
    bool is_insecure;    /* allows an address that is not loopback: HTTP knows no keys */
    uint64_t stuck_ms;   /* /healthz fails after so long without a publication; 0 is 10 s */

    /* Anyone may read the metrics, so they name no job if the daemon is shared, by this flag or by
     * several clients' keys, unless they are told to. */
    bool is_shared;
    bool always_names_jobs;
};

struct metrics;

/* Logs "metrics on http://HOST:PORT/metrics". */
struct metrics *metrics_start(const struct metrics_options *options, struct error *error);

uint16_t metrics_port(const struct metrics *metrics);

/* Call it on every turn of the loop; it takes a new snapshot a few times a second. Accepts NULL
 * for `metrics`. */
void metrics_publish(struct metrics *metrics, const struct queue *queue,
                     struct transport *transport);

/* Accepts NULL. */
void metrics_stop(struct metrics *metrics);
