/* A cluster in one thread, driven by a seed. The coordinator, the byte budget, the workers' ledgers
 * and the messages that these pack are the real ones. Engines, disk, network and clock are models.
 */
#pragma once

#include "tests/support/test.h"

#include "base/number_map.h"
#include "daemon/coordinator/coordinator.h"
#include "daemon/dispatch/flow_control.h"
#include "worker/pending_work.h"

enum {
    STEP_MS = COORDINATOR_TICK_MS,
    HEARTBEAT_MS = 2 * STEP_MS,
    LEASE_MS = 4000,
    STALL_MS = 8000,
    BAD_HOST_STEPS = 2,
    SMALL_MEMORY_BYTES = 1000,
    LARGE_MEMORY_BYTES = 2000,
};

/* Chances in a thousand: for each message, or else for each step of a worker or the daemon. */
struct faults {
    unsigned loss, delay, duplication;
    unsigned partition, freeze, host_loss, drain;
    unsigned daemon_crash, daemon_freeze, commit_failure, disk_stall;
    unsigned innocent_crashes; /* a count: workers that die through no fault of their items */
};

enum item_nature {
    ITEM_PLAIN,
    ITEM_CRASHES,
    ITEM_HANGS,
};

enum host_nature {
    HOST_SOUND,
    HOST_DIES_LOADING,
    HOST_DIES_AT_ONCE, /* on any item */
    HOST_DIES_SOON,    /* BAD_HOST_STEPS after it takes work, so it finishes the shortest items */
};

enum item_record {
    RECORD_NONE,
    RECORD_PENDING,
    RECORD_COMMITTING,
    RECORD_DURABLE,
};

struct item {
    enum item_nature nature;
    uint64_t needed_bytes;
    size_t result_bytes;
    unsigned steps;

    enum item_record record;
    bool has_failed;
    unsigned commits;
};

/* What a model engine gives in place of a packed Outcome, padded to the item's `result_bytes`. */
struct outcome {
    uint64_t item;
    uint64_t needed_bytes;
};

enum message_kind {
    MESSAGE_PACKED, /* from a pending work */
    MESSAGE_CRASH,
    MESSAGE_GOODBYE,
    MESSAGE_EFFECT, /* this and the next go to a worker */
    MESSAGE_CREDIT,
};

struct message {
    enum message_kind kind;
    size_t slot;
    peer_id worker;
    uint64_t arrival_ms;
    struct buffer packed;
    struct effect effect;
    uint64_t allowed_bytes;
};

struct task {
    uint64_t item;
    unsigned steps_done;
};

/* A place for one worker after another. */
struct worker {
    struct transport transport;
    struct world *world;
    size_t slot;
    enum host_nature nature;
    unsigned crashes;
    uint64_t capacity;
    uint64_t memory_bytes;
    uint64_t cut_off_until_ms;

    peer_id id;
    struct pending_work *pending_work;
    enum worker_phase phase;
    bool is_leaving;
    bool is_hung;
    unsigned steps_worked;
    uint64_t frozen_until_ms;
    uint64_t heartbeat_due_ms;
    uint64_t progress;

    struct task *tasks; /* the first `capacity` run */
    size_t task_count;
    size_t task_capacity;
};

struct received_batch {
    peer_id worker;
    uint64_t number;
    struct range_set items;
};

struct daemon {
    struct coordinator *coordinator;
    struct budget *budget;
    uint64_t frozen_until_ms;
    uint64_t large_worker_ms;   /* when it last heard from one that serves; 0 for never */
    struct number_map heard_ms; /* by worker */

    uint64_t pending_bytes;
    uint64_t committing_bytes;
    uint64_t commit_end_ms; /* 0 while none is under way */

    struct received_batch *batches;
    size_t batch_count;
    size_t batch_capacity;
};

struct world {
    uint64_t schedule;
    uint64_t seed;
    uint64_t now_ms;
    struct faults faults;
    uint64_t budget_bytes;
    uint64_t disk_stalled_until_ms;

    struct item *items;
    size_t item_count;
    struct worker *workers;
    size_t worker_count;
    uint64_t workers_started;
    struct daemon daemon;

    struct message *messages;
    size_t message_count;
    size_t message_capacity;

    /* What was seen. */
    uint64_t items_begun;
    uint64_t most_held_bytes;
    uint64_t largest_demand_bytes;
    size_t effect_counts[EFFECT_GIVE_UP + 1];
};

/* Fails the test, naming the schedule, unless `holds`. */
void world_require(const struct world *world, bool holds, const char *rule);

uint64_t world_draw(struct world *world, uint64_t bound);
bool world_chance(struct world *world, unsigned in_thousand);

/* Takes the message, and may lose, delay or repeat it. */
void world_post(struct world *world, struct message message);

/* Call it once the items and the workers' sizes are filled in. */
void world_start(struct world *world);
void world_step(struct world *world);
void world_free(struct world *world);

/* Both replace the one before, which loses all that it had in memory. */
void worker_start(struct worker *worker);
void daemon_start(struct world *world);

void worker_receive(struct worker *worker, const struct message *message);
void worker_step(struct worker *worker);

void daemon_receive(struct world *world, const struct message *message);
void daemon_step(struct world *world);
void daemon_free(struct daemon *daemon);
