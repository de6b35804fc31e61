/* A cluster in one thread, driven by a seed. The dispatcher, its coordinators, the workers' pending
 * work and every message are the real ones. Engines, stores, network and clock are models. */
#pragma once

#include "tests/support/test.h"

#include "daemon/coordinator/events.h"
#include "daemon/dispatch/dispatcher.h"
#include "worker/pending_work.h"

enum {
    STEP_MS = COORDINATOR_TICK_MS,
    HEARTBEAT_MS = 2 * STEP_MS,
    LEASE_MS = 4000,
    STALL_MS = 8000,
    SLICE_MS = 3000,
    BAD_HOST_STEPS = 2,
    SMALL_MEMORY_BYTES = 1000,
    LARGE_MEMORY_BYTES = 2000,
    MOST_JOBS = 3,
};

/* Chances in a thousand: for each message or store task, or else for each step. */
struct faults {
    unsigned loss, delay, duplication;
    unsigned partition, freeze, host_loss, drain;
    unsigned daemon_crash, daemon_freeze, withdrawal, priority_change;
    unsigned commit_failure, disk_stall, short_shard;
    unsigned innocent_crashes; /* a count: workers that die through no fault of their items */
};

/* What is counted, to show that the schedules reach it. */
enum path {
    PATH_LOAD,
    PATH_GRANT,
    PATH_WITHDRAW,
    PATH_COMMIT,
    PATH_ACKNOWLEDGE,
    PATH_FAIL_TOO_BIG,
    PATH_FAIL_CRASHING,
    PATH_WORKER_LOST,
    PATH_WORKER_STALLED,
    PATH_WORKER_MOVED,
    PATH_PAUSE,
    PATH_COUNT,
};

/* Jobs */

enum item_nature {
    ITEM_PLAIN,
    ITEM_GIVES_ERROR, /* its worker reports a failure */
    ITEM_CRASHES,
    ITEM_HANGS,
};

enum item_record {
    RECORD_NONE,
    RECORD_PENDING,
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

struct job {
    char id[2];
    int priority;
    uint64_t submitted_ms;
    struct item *items;
    size_t item_count;

    struct model_store *store; /* NULL unless it is being served */
    uint64_t disk_stalled_until_ms;
    enum job_state state; /* as last announced */
    bool missed_sound_worker;
};

/* Workers */

enum host_nature {
    HOST_SOUND,
    HOST_DIES_LOADING,
    HOST_DIES_AT_ONCE, /* on any item */
    HOST_DIES_SOON,    /* BAD_HOST_STEPS after it takes work, so it finishes the shortest items */
};

struct running_item {
    uint64_t item;
    unsigned steps_done;
};

/* All that is lost when a worker ends. */
struct process {
    peer_id id;
    peer_id crashed_peer; /* its predecessor, if that crashed */
    unsigned crash_reports_left;
    struct pending_work *pending_work;
    uint64_t heartbeat_due_ms;
    uint64_t progress;
    unsigned steps_worked;
    bool is_draining;
    bool is_hung;

    struct job *job; /* NULL while it is idle */
    Sheaf__Heartbeat__Phase phase;
    bool is_leaving;
    uint64_t unwanted_ms; /* when it was told to discard the job; 0 for never */
    uint64_t busy_ms;     /* when it last had an item */

    struct running_item *items; /* the first `capacity` run */
    size_t item_count;
    size_t item_capacity;
};

/* A place for one worker process after another. */
struct worker {
    struct transport transport;
    struct world *world;
    size_t slot;
    enum host_nature nature;
    bool is_spared; /* it is never cut off, frozen or drained, and never dies of bad luck */
    uint64_t capacity;
    uint64_t memory_bytes;

    unsigned crashes;
    uint64_t cut_off_until_ms;
    uint64_t frozen_until_ms;
    struct process process;
};

/* The daemon and the network */

struct message {
    peer_id worker; /* its sender or its receiver */
    uint64_t arrival_ms;
    struct buffer packed;
};

struct message_list {
    struct message *messages;
    size_t count;
    size_t capacity;
    size_t next; /* those before it have been delivered or kept */
    size_t kept;
};

struct daemon {
    struct transport transport;
    struct world *world;
    struct dispatcher *dispatcher;
    uint64_t clock_ms;
    uint64_t frozen_until_ms;
    uint64_t large_worker_ms; /* when it last heard from one that serves; 0 for never */
};

struct world {
    uint64_t schedule;
    uint64_t seed;
    uint64_t now_ms;
    struct faults faults;
    uint64_t result_limit_bytes;

    struct job jobs[MOST_JOBS];
    size_t job_count;
    struct worker *workers;
    size_t worker_count;
    uint64_t workers_started;
    struct daemon daemon;
    struct message_list to_daemon;
    struct message_list to_workers;

    /* What was seen. */
    uint64_t items_begun;
    uint64_t held_bytes; /* of the results in all stores that await a commit */
    uint64_t most_held_bytes;
    uint64_t largest_demand_bytes;
    size_t paths[PATH_COUNT];
};

/* world.c */

/* Fails the test, naming the schedule, unless `holds`. */
void world_require(const struct world *world, bool holds, const char *rule);

/* Shows the dispatcher's log, which is otherwise dropped, with this world's time. */
void world_show_log(const struct world *world);

uint64_t world_draw(struct world *world, uint64_t bound);
bool world_chance(struct world *world, unsigned in_thousand);
struct job *world_find_job(struct world *world, const char *id);
struct worker *world_find_slot(const struct world *world, peer_id worker);

/* Sends a copy of the bytes, which may be lost, delayed or repeated. */
void world_post(struct world *world, struct message_list *list, peer_id worker, const void *bytes,
                size_t size);

/* Takes the next message that has arrived; false once there is none. */
bool world_deliver(struct world *world, struct message_list *list, peer_id *worker,
                   struct buffer *out);

/* Call it once the jobs and the workers' sizes are filled in. */
void world_start(struct world *world);
void world_step(struct world *world);
void world_free(struct world *world);

/* worker.c */

/* Replaces the process before. */
void worker_start(struct worker *worker);
void worker_receive(struct worker *worker, const struct buffer *message);
void worker_step(struct worker *worker);
void worker_free(struct worker *worker);

/* daemon.c */

/* Replaces the daemon before, which loses all that was not committed. */
void daemon_start(struct world *world);
void daemon_step(struct world *world);

/* store.c */

struct job_store *model_store_open(struct world *world, struct job *job);

/* Performs the tasks that are due. True if the dispatcher would be woken. */
bool model_store_step(struct model_store *store);

void model_store_check_acknowledgement(const struct model_store *store, peer_id worker,
                                       uint64_t batch);
