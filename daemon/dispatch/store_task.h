/* What the dispatcher asks of a job's store. The dispatcher fills in a task, the store performs it,
 * and the dispatcher reads the answer; the two never hold it at once. */
#pragma once

#include "store/store.h"
#include "transport/transport.h"
#include "wire.pb-c.h"

enum {
    SHARD_LIMIT_BYTES = 4 << 20 /* of its rows, unless it has only one */
};

enum store_task_kind {
    STORE_TASK_ADD_BATCH,   /* worker, envelope, incoming: gives each its verdict */
    STORE_TASK_ADD_FAILURE, /* items (one), cause, attempts */
    STORE_TASK_READ_SHARD,  /* worker, lease, items, alone: gives shard, which may end early */
    STORE_TASK_COMMIT,
    STORE_TASK_FINISH, /* commits, and writes results.pb */
    STORE_TASK_CRASH,  /* worker: does nothing, but comes back after the results that it had sent */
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

/* What the dispatcher has read of one outcome of a batch. The store decides the pending ones. */
struct incoming_result {
    uint64_t item;
    uint64_t needed_bytes;
    uint64_t results;
    uint64_t tokens;
    uint32_t attempts;
    bool is_held; /* by the sender, which alone may make the item fail */
    enum verdict verdict;
};

struct store_task {
    struct store_task *next;
    enum store_task_kind kind;
    peer_id worker;
    uint64_t lease;
    struct range items;
    uint32_t attempts;
    bool alone;

    /* These are freed with the task. */
    Sheaf__Envelope *envelope;
    struct incoming_result *incoming; /* [the batch's outcomes] */
    struct error *cause; /* for a batch, what was wrong with its first malformed outcome */
    Sheaf__Shard *shard;

    size_t bytes; /* the memory that a batch holds */
    uint64_t duration_ns;
};

struct store_task *store_task_create(enum store_task_kind kind);
void store_task_free(struct store_task *task);
void store_task_free_all(struct store_task *first); /* and those linked by `next` */

/* After a failure it may be called again, and goes on where it stopped. */
bool store_task_perform(struct store_task *task, struct store *store, const atomic_bool *stop,
                        struct error *error);
