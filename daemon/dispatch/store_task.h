/* What a job's session asks of its store. The session fills in a task, the store thread's thread
 * performs it, and the session reads the answer; the two never hold it at once. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "store/store.h"
#include "transport/transport.h"
#include "wire.pb-c.h"

enum task_kind {
    TASK_STORE_BATCH,   /* worker, envelope, arrivals: gives each its verdict */
    TASK_STORE_FAILURE, /* items (one), cause, attempts */
    TASK_READ_SHARD,    /* worker, lease, items, alone: gives shard, which may end early */
    TASK_COMMIT,
    TASK_FINISH, /* commits, and writes results.pb */
    TASK_CRASH,  /* worker: does nothing, but comes back after the results that it had sent */
};

enum verdict {
    VERDICT_PENDING,
    VERDICT_STORED,
    VERDICT_DUPLICATE,
    VERDICT_TOO_BIG,   /* it holds no results, as the item did not fit its worker */
    VERDICT_FAILED,    /* the results were malformed, and the item has failed for that */
    VERDICT_MALFORMED, /* and ignored */
    VERDICT_NOT_HELD,  /* a failure of an item that is not this worker's, and ignored */
    VERDICT_COUNT,
};

/* One outcome of a batch. */
struct arrival {
    uint64_t item;
    uint64_t needed_bytes;
    uint64_t results;
    uint64_t tokens;
    uint32_t attempts;
    bool is_held; /* by the sender, which alone may make the item fail */
    enum verdict verdict;
};

struct task {
    struct task *next;
    enum task_kind kind;
    peer_id worker;
    uint64_t lease;
    struct range items;
    uint32_t attempts;
    bool alone;

    /* These are freed with the task. */
    Sheaf__Envelope *envelope;
    struct arrival *arrivals; /* [the batch's outcomes] */
    struct error *cause;      /* also why a batch's first malformed results were */
    Sheaf__Shard *shard;

    size_t bytes; /* of the envelope, packed */
    uint64_t duration_ns;
};

struct task *task_create(enum task_kind kind);
void task_free(struct task *task);

/* After a failure it may be called again, and goes on where it stopped. */
bool task_perform(struct task *task, struct store *store, const atomic_bool *stop,
                  struct error *error);
