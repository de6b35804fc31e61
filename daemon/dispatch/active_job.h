/* One job being served. Messages become its coordinator's events, and effects become messages and
 * tasks for its store thread. An item counts as stored only once the store thread says so. */
#pragma once

#include "daemon/dispatch/outbox.h"
#include "daemon/dispatch/state.h"
#include "daemon/dispatch/store_thread.h"

struct session {
    struct dispatcher *dispatcher;
    struct job_options options;
    Sheaf__JobHeader *header;
    const char *id;
    uint64_t job_revision;

    /* NULL once it has ended. */
    struct coordinator *coordinator;
    struct store_thread *store_thread;
    struct outbox *outbox;

    bool is_finishing;
    bool is_stopping;
    enum job_state ending;    /* once it is stopping */
    struct error failure;     /* why it ends as it does */
    struct error pause_cause; /* why it is paused */
    struct error refusals;    /* why it is unservable */
    enum job_state announced;

    /* The coordinator's time stands still while the store is stalled. Workers then get neither
     * grants nor acknowledgements, and must not be blamed for it. */
    bool is_stalled;
    uint64_t now_ms;
    uint64_t polled_ms;

    size_t unheard_crashes;     /* that wait behind their workers' last results */
    uint64_t queued_bytes;      /* of batches that the store thread holds */
    uint64_t uncommitted_bytes; /* of those that the store holds */
    uint64_t store_thread_failures;

    size_t worker_count; /* that have it as their target */
    uint64_t served_ms;
    struct number_map worker_bytes; /* by peer, the memory of those that have loaded it */

    struct totals totals;
    struct rate result_rate;
    struct rate token_rate;
    uint64_t first_ready_ns;
    uint64_t last_commit_ns;
};

struct session *session_start(struct dispatcher *dispatcher, struct store *store,
                              const struct job_options *options, struct error *error);

/* Waits for the store thread, if it has not ended. */
void session_destroy(struct session *session);

/* `ending` is the state in which it will end. Only the first call counts. */
void session_stop(struct session *session, enum job_state ending);

/* Takes the store thread's news, and does what is due. */
void session_poll(struct session *session);

/* Whether it takes workers and results, though it may be paused. */
bool session_is_open(const struct session *session);

/* The next three need a session that has not ended. */
void session_tell(struct session *session, struct event event);

/* `heartbeat` is NULL for an idle worker, which is then told to load the job. */
void session_hear(struct session *session, struct worker *worker,
                  const Sheaf__Heartbeat *heartbeat);

void session_report_crash(struct session *session, peer_id worker);

/* NULL unless that worker has this job. */
struct worker *session_find_worker(const struct session *session, peer_id peer);

/* On a device it depends on the job, so it is a guess until the worker has loaded this one. */
uint64_t session_worker_bytes(const struct session *session, const struct worker *worker);

/* Whether items wait, and each of them is known to be too big for the worker. */
bool session_outgrows(const struct session *session, const struct worker *worker);

bool session_is_paused(const struct session *session);
uint64_t session_held_bytes(const struct session *session);
enum job_state session_state(const struct session *session);
struct job_report session_report(const struct session *session);
