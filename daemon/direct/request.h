/* A request to OpenAI's API that is answered at once, with no stored job: its rows, their items,
 * and the results so far. Any thread may read it from a body and write its answer. In between it
 * belongs to the daemon's loop. */
#pragma once

#include <sys/queue.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "job/plan.h"
#include "job/prompts/prompts.h"

enum {
    DIRECT_MAX_SAMPLES = 16384, /* of one request, over all its prompts */

    /* For the rows and results of one owner's pending requests to a model, and for everyone's. */
    DIRECT_OWNER_LIMIT_BYTES = 64 << 20,
    DIRECT_LIMIT_BYTES = 256 << 20,
};

enum direct_state {
    DIRECT_PENDING,
    DIRECT_COMPUTED, /* every item has its results, though they may hold errors */
    DIRECT_CANCELLED,

    /* These have a cause. */
    DIRECT_REFUSED,     /* the request is at fault */
    DIRECT_OVERLOADED,  /* too much is pending */
    DIRECT_UNAVAILABLE, /* no worker can answer it */
};

/* Called on the loop's thread. */
struct direct_listener {
    bool (*is_abandoned)(void *context); /* asked now and then; true cancels the request */
    void (*on_end)(void *context);       /* it is no longer pending, and the loop lets go of it */
    void *context;
};

struct direct_item {
    struct direct_request *request;
    const Sheaf__Row *row;
    uint32_t first_sample;
    uint32_t sample_count;
    uint64_t number;             /* in its model's job while it runs, and otherwise 0 */
    ProtobufCBinaryData outcome; /* packed; empty until it is finished */
};

struct direct_request {
    struct hash id;
    Sheaf__Row **rows;
    size_t row_count;
    struct direct_item *items; /* by row and sample */
    size_t item_count;
    uint64_t samples_left; /* without a result */
    size_t bytes;          /* that it holds */

    enum direct_state state;
    struct error cause;
    struct direct_listener listener;

    /* The queue's own. */
    struct direct_owner *owner;
    size_t started_count; /* of its items */
    TAILQ_ENTRY(direct_request) in_queue;
};

/* What a model's requests are read against. */
struct direct_job {
    const char *model_name; /* as clients write it */
    const struct job_spec *spec;
    const Sheaf__JobHeader *header;
    const struct job_plan *plan;
};

/* Reads a body that was sent to `url`. Only requests of one `cache_scope` share cached prefixes.
 * Every error but ERROR_SYSTEM is the request's fault. */
struct direct_request *direct_request_read(const struct direct_job *job, const char *url,
                                           const struct buffer *body, uint64_t cache_scope,
                                           struct error *error);

/* For a request that is computed: appends the body of its answer, and returns the HTTP status. */
int direct_request_answer(const struct direct_request *request, const struct direct_job *job,
                          struct buffer *out);

/* Accepts NULL. */
void direct_request_free(struct direct_request *request);
