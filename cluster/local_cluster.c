#include "cluster/local_cluster.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cluster/signals.h"
#include "cluster/worker_pool.h"
#include "daemon/dispatch/dispatcher.h"

enum {
    /* For the workers of a finished job to leave by themselves; one that is still loading won't. */
    GRACE_MS = 250,
    LONG_GRACE_MS = 5000, /* for those that joined, and for profiles */

    WATCH_MS = 250,
    FROZEN_LEASES = 2,
};

struct cluster {
    const struct cluster_options *options;
    size_t workers;
    struct transport *transport;
    struct dispatcher *dispatcher;
    struct worker_pool *pool;

    uint64_t *silent_ms; /* of each worker of the pool */
    uint64_t watched_ms;
};

static struct job_report report_job(const struct cluster *cluster)
{
    return dispatcher_job_at(cluster->dispatcher, 0);
}

static bool kill_stuck_worker(void *context, peer_id worker)
{
    const struct cluster *cluster = context;
    return worker_pool_kill_stuck(cluster->pool, worker);
}

static void report_exit(void *context, const struct worker_exit *ended)
{
    struct cluster *cluster = context;
    cluster->silent_ms[ended->slot] = 0;

    /* Its last results are taken in first, so that their items are not blamed for a crash. */
    dispatcher_poll(cluster->dispatcher);
    dispatcher_worker_ended(cluster->dispatcher, ended->peer, ended->crashed);
}

/* UINT64_MAX for a worker that the dispatcher has not met, or has given up. */
static uint64_t time_since_heard(const struct cluster *cluster, peer_id peer)
{
    for (size_t i = 0; i < dispatcher_worker_count(cluster->dispatcher); i++) {
        struct worker_report worker = dispatcher_worker_at(cluster->dispatcher, i);
        if (worker.peer == peer) {
            return worker.silent_ms;
        }
    }
    return UINT64_MAX;
}

/* Silence is counted in calls of this, so that time which the whole run spent suspended is left
 * out. */
static void kill_frozen_workers(struct cluster *cluster)
{
    if (clock_now_ms() - cluster->watched_ms < WATCH_MS) {
        return;
    }
    cluster->watched_ms = clock_now_ms();

    for (size_t slot = 0; slot < cluster->workers; slot++) {
        peer_id peer = worker_pool_peer(cluster->pool, slot);
        if (peer == 0) {
            continue;
        }

        uint64_t *silent_ms = &cluster->silent_ms[slot];
        *silent_ms = size_min(*silent_ms + WATCH_MS, time_since_heard(cluster, peer));
        if (*silent_ms > FROZEN_LEASES * cluster->options->lease_ms) {
            log_write(LOG_LEVEL_WARNING, "a worker of this run is frozen; replacing it");
            worker_pool_kill_frozen(cluster->pool, slot);
        }
    }
}

/* One round of the loop. Sets `signal` if one asks to stop. */
static bool advance(struct cluster *cluster, int *signal, struct error *error)
{
    struct pollfd signals = {.fd = cluster->options->signal_fd};
    dispatcher_wait(cluster->dispatcher, &signals, 1);

    *signal = signals.revents ? signals_take(signals.fd) : 0;
    bool ok = *signal != 0 || worker_pool_poll(cluster->pool, error);
    dispatcher_poll(cluster->dispatcher);
    return ok;
}

static bool have_workers_joined(const struct cluster *cluster)
{
    for (size_t slot = 0; slot < cluster->workers; slot++) {
        if (time_since_heard(cluster, worker_pool_peer(cluster->pool, slot)) == UINT64_MAX) {
            return false;
        }
    }
    return cluster->workers > 0;
}

/* A job that no worker can serve waits for one that can, until the run's own have refused it. */
static bool has_failed(const struct cluster *cluster, enum job_state state)
{
    return state == JOB_FAILED || (state == JOB_UNSERVABLE && have_workers_joined(cluster));
}

static bool drive(struct cluster *cluster, int *signal, struct error *error)
{
    const struct listener *listener = cluster->options->listener;
    while (*signal == 0) {
        struct job_report job = report_job(cluster);
        if (has_failed(cluster, job.state)) {
            *error = job.cause;
            return false;
        }
        if (job_state_has_ended(job.state)) {
            return true;
        }

        listener->progress(listener->context, job.totals, job.first_ready_ns / 1000000);
        kill_frozen_workers(cluster);
        if (!advance(cluster, signal, error)) {
            return false;
        }
    }
    return true;
}

/* Makes the last commit, unless the job has ended already. */
static struct job_report withdraw(struct cluster *cluster)
{
    dispatcher_withdraw_job(cluster->dispatcher, report_job(cluster).id);

    while (!job_state_has_ended(report_job(cluster).state)) {
        dispatcher_wait(cluster->dispatcher, NULL, 0);
        dispatcher_poll(cluster->dispatcher);
    }
    return report_job(cluster);
}

static void dismiss_workers(struct cluster *cluster)
{
    bool has_joiners = cluster->options->network.endpoint != NULL;
    bool is_patient = has_joiners || cluster->options->engine.logs_profile;
    uint64_t deadline_ms = clock_now_ms() + (is_patient ? LONG_GRACE_MS : GRACE_MS);
    worker_pool_drain(cluster->pool);

    int signal = 0;
    struct error ignored;
    while (signal == 0 && clock_now_ms() < deadline_ms) {
        size_t remaining = dispatcher_drain_worker(cluster->dispatcher, NULL);
        if (worker_pool_is_gone(cluster->pool) && (remaining == 0 || !has_joiners)) {
            return;
        }
        advance(cluster, &signal, &ignored);
    }
}

static bool serve_job(struct cluster *cluster, struct store *store, struct cluster_report *report,
                      struct error *error)
{
    const struct ranks *ranks = cluster->options->ranks;
    struct job_options job_options = {.expected_workers =
                                          cluster->workers * (ranks ? ranks->world.size : 1)};
    if (!dispatcher_add_job(cluster->dispatcher, store, &job_options, error)) {
        return false;
    }

    bool ok = drive(cluster, &report->signal, error);
    cluster->options->listener->progress_ended(cluster->options->listener->context);

    struct job_report job = withdraw(cluster);
    report->first_ready_ns = job.first_ready_ns;
    report->last_commit_ns = job.last_commit_ns;

    if (job.state == JOB_COMPLETE) {
        dismiss_workers(cluster);
    }
    return ok;
}

static bool start(struct cluster *cluster, struct error *error)
{
    const struct cluster_options *options = cluster->options;
    cluster->transport = options->ranks
                             ? ranks_invite(options->ranks, &options->network, options->workers,
                                            options->is_over_mpi, error)
                             : network_listen(&options->network, error);
    if (!cluster->transport) {
        return false;
    }

    struct worker_pool_options pool_options = {
        .workers = cluster->workers,
        .engine = options->engine,
        .world = options->ranks ? &options->ranks->world : NULL,
        .route.network.endpoint = options->network.private_endpoint,
        .on_exit = report_exit,
        .context = cluster,
    };
    cluster->pool = worker_pool_start(&pool_options, error);
    if (!cluster->pool) {
        return false;
    }

    struct dispatcher_options dispatcher_options = {
        .lease_ms = options->lease_ms,
        .is_quiet = !options->network.endpoint,
        .kill_worker = kill_stuck_worker,
        .context = cluster,
    };
    cluster->dispatcher = dispatcher_create(cluster->transport, &dispatcher_options, error);
    return cluster->dispatcher != NULL;
}

bool local_cluster_run(struct store *store, const struct cluster_options *options,
                       struct cluster_report *report, struct error *error)
{
    *report = (struct cluster_report){0};
    uint64_t items_left = store_item_count(store) - range_set_size(store_finished(store));
    if (items_left == 0) {
        return true;
    }

    struct cluster cluster = {.options = options,
                              .workers = size_min(items_left, options->workers)};
    cluster.silent_ms = memory_allocate(cluster.workers, sizeof *cluster.silent_ms);
    bool ok = start(&cluster, error) && serve_job(&cluster, store, report, error);

    worker_pool_destroy(cluster.pool);
    dispatcher_destroy(cluster.dispatcher);
    transport_close(cluster.transport);
    free(cluster.silent_ms);
    return ok;
}
