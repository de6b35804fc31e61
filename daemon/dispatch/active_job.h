/* The state of one job being served, and the questions that the dispatcher asks about it. */
#pragma once

#include "daemon/coordinator/coordinator.h"
#include "daemon/dispatch/job_store.h"
#include "daemon/dispatch/options.h"
#include "daemon/dispatch/outbox.h"
#include "daemon/dispatch/worker_table.h"

/* The part of the dispatcher that its jobs use. */
struct shared_state {
    struct transport *transport;
    struct dispatcher_options options; /* with the defaults filled in */
    struct worker_table workers;
    struct dispatch_counters counters;

    uint64_t clock_ns;     /* at the start of this poll */
    uint64_t now_ms;       /* the dispatcher's own time, which leaves out its stalls */
    bool is_short_of_room; /* for results, so commits are made early */
    bool needs_review;     /* of which worker serves which job */
};

struct active_job {
    struct shared_state *shared;
    struct job_options options;
    Sheaf__JobHeader *header;
    const char *id;
    uint64_t job_revision;

    /* NULL once it has ended. */
    struct coordinator *coordinator;
    struct job_store *store;

    struct outbox outbox;
    bool is_finishing;
    bool is_stopping;
    enum job_state final_state; /* once it is stopping */
    struct error failure;       /* why it ends as it does */
    struct error pause_cause;   /* why it is paused */
    struct error refusals;      /* why it is unservable */
    enum job_state announced;   /* the state last passed to on_job_change */

    /* The coordinator's time stands still while the store is stalled. Workers then get neither
     * grants nor acknowledgements, and must not be blamed for it. */
    bool is_stalled;
    uint64_t now_ms;
    uint64_t polled_ms;

    size_t queued_crashes;      /* that wait behind their workers' last results */
    uint64_t queued_bytes;      /* of batches that wait in the store's queue */
    uint64_t uncommitted_bytes; /* of those that the store has added */
    uint64_t store_failures;

    size_t worker_count; /* workers that are assigned to it */
    uint64_t served_ms;
    struct owner_share *share;
    struct number_map worker_bytes; /* by peer, the memory of those that have loaded it */

    /* For an endless job. */
    uint64_t item_count;
    uint64_t busy_ms;    /* when it last had work */
    uint64_t content_ms; /* when it last had a worker, or no work */

    /* For any other: until it has so many results, no endless job interrupts its items. */
    uint64_t uninterrupted_results;

    struct totals totals;
    struct rate result_rate;
    struct rate token_rate;
    uint64_t first_ready_ns;
    uint64_t last_commit_ns;
};

struct job_list {
    struct active_job **items;
    size_t count;
    size_t capacity;
};

/* NULL for a job that is not listed. */
struct active_job *job_list_find(const struct job_list *list, const char *job_id);

/* Asks the job to make its last commit and end in `final_state`. Only the first call counts. */
void active_job_stop(struct active_job *job, enum job_state final_state);

/* Whether it takes workers and results, though it may be paused. */
bool active_job_is_open(const struct active_job *job);

/* The next four pass on an event or a task, and need a job that has not ended. */
void active_job_tell(struct active_job *job, struct event event);
void active_job_give(struct active_job *job, struct store_task *task);

/* `heartbeat` is NULL for an idle worker, which is then told to load the job. */
void active_job_take_heartbeat(struct active_job *job, struct worker *worker,
                               const Sheaf__Heartbeat *heartbeat);

/* The coordinator learns of it only after the results that the worker had sent. */
void active_job_report_crash(struct active_job *job, peer_id worker);

bool active_job_accepts_tags_of(const struct active_job *job, const struct worker *worker);

/* How many items of its job the worker has yet to send. */
uint64_t active_job_items_held(const struct worker *worker);

/* The worker's memory. On a device it depends on the job, so it is a guess until this is loaded. */
uint64_t active_job_worker_bytes(const struct active_job *job, const struct worker *worker);

/* Whether items wait, and each of them is known to be too big for the worker. */
bool active_job_needs_more_memory(const struct active_job *job, const struct worker *worker);

/* Whether the worker could not load it, and is not yet to be asked again. */
bool active_job_was_refused_lately(const struct active_job *job, const struct worker *worker);

uint64_t active_job_results_left(const struct active_job *job);
bool active_job_is_paused(const struct active_job *job);
uint64_t active_job_held_bytes(const struct active_job *job);
enum job_state active_job_state(const struct active_job *job);
struct job_report active_job_report(const struct active_job *job);
