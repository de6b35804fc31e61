#include "cli/local_cluster.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/worker_flags.h"
#include "proto/zeromq.h"
#include "worker/supervisor.h"

enum {
    /* For the workers of a finished job to leave by themselves; one that is still loading won't. */
    GRACE_MS = 250,
    NUMBER_BYTES = 24,
};

struct cluster {
    struct store *store;
    const struct cluster_options *options;
    struct engine_options *shares; /* one for each worker, fixed before any has taken memory */

    struct transport *transport;
    struct supervisor *supervisor;
    struct dispatcher *dispatcher;
    struct progress progress;
};

static bool start_worker(struct cluster *cluster, size_t slot, struct error *error)
{
    const struct engine_options *share = &cluster->shares[slot];
    char threads[NUMBER_BYTES];
    char memory[NUMBER_BYTES];
    char batch[NUMBER_BYTES];
    snprintf(threads, sizeof threads, "%zu", share->threads);
    snprintf(memory, sizeof memory, "%zu", share->memory_bytes);
    snprintf(batch, sizeof batch, "%zu", share->max_batch);

    /* clang-format off */
    const char *arguments[] = {
        "worker",
        "--connect", cluster->options->endpoint,
        "--threads", threads,
        "--memory", memory,
        "--isa", isa_name(share->isa),
        share->prefix_cache ? "--no-prefix-cache=false" : "--no-prefix-cache",
        share->max_batch > 0 ? "--max-batch" : NULL, batch,
        NULL,
    };
    /* clang-format on */
    return supervisor_start(cluster->supervisor, slot, arguments, error);
}

static bool kill_worker(void *context, peer_id worker)
{
    supervisor_kill(context, worker);
    return true;
}

static bool replace_ended_workers(struct cluster *cluster, struct error *error)
{
    for (struct worker_exit ended; supervisor_reap(cluster->supervisor, &ended);) {
        log_write(LOG_LEVEL_WARNING, "%s", ended.text);

        /* First its last results, so that their items are not blamed; then the verdict. */
        dispatcher_poll(cluster->dispatcher);
        dispatcher_worker_ended(cluster->dispatcher, ended.peer, ended.crashed);
        if (!start_worker(cluster, ended.slot, error)) {
            return false;
        }
    }
    return true;
}

static bool drive(struct cluster *cluster, int *signal, struct error *error)
{
    struct pollfd signals = {.fd = cluster->options->signal_fd};

    while (*signal == 0) {
        struct job_report job = dispatcher_job_at(cluster->dispatcher, 0);
        if (job.state == JOB_UNSERVABLE || job_state_has_ended(job.state)) {
            *error = job.cause;
            return job.state == JOB_COMPLETE;
        }
        progress_show(&cluster->progress, job.totals, job.first_ready_ns / 1000000);

        dispatcher_wait(cluster->dispatcher, &signals, 1);
        if (signals.revents) {
            *signal = signals_take(signals.fd);
            if (*signal == 0 && !replace_ended_workers(cluster, error)) {
                return false;
            }
        }
        dispatcher_poll(cluster->dispatcher);
    }
    return true;
}

static struct job_report end_job(struct dispatcher *dispatcher)
{
    dispatcher_withdraw_job(dispatcher, dispatcher_job_at(dispatcher, 0).id);
    while (!job_state_has_ended(dispatcher_job_at(dispatcher, 0).state)) {
        dispatcher_wait(dispatcher, NULL, 0);
        dispatcher_poll(dispatcher);
    }
    return dispatcher_job_at(dispatcher, 0);
}

static bool start_workers(struct cluster *cluster, size_t count, struct error *error)
{
    cluster->shares = memory_allocate(count, sizeof *cluster->shares);
    for (size_t slot = 0; slot < count; slot++) {
        cluster->shares[slot] = worker_flags_share_host(cluster->options->engine, slot, count);
    }

    for (size_t slot = 0; slot < count; slot++) {
        if (!start_worker(cluster, slot, error)) {
            return false;
        }
    }
    return true;
}

bool local_cluster_run(struct store *store, const struct cluster_options *options,
                       struct cluster_report *report, struct error *error)
{
    *report = (struct cluster_report){0};
    uint64_t items_left = store_item_count(store) - range_set_size(store_finished(store));
    size_t workers = size_min(items_left, options->workers);
    if (workers == 0) {
        return true;
    }

    struct cluster cluster = {.store = store, .options = options};
    cluster.transport =
        zeromq_listen(&(struct listen_options){.private_endpoint = options->endpoint}, error);
    if (!cluster.transport) {
        return false;
    }

    cluster.supervisor = supervisor_create(workers);
    cluster.progress = progress_start(store_totals(store));
    struct dispatcher_options dispatch = {
        .is_quiet = true, .kill_worker = kill_worker, .context = cluster.supervisor};
    cluster.dispatcher = dispatcher_create(cluster.transport, &dispatch, error);

    struct job_options serving = {.expected_workers = workers};
    bool ok = cluster.dispatcher && dispatcher_add_job(cluster.dispatcher, store, &serving, error);
    struct job_report job = {0};
    if (ok) {
        ok = start_workers(&cluster, workers, error) && drive(&cluster, &report->signal, error);
        job = end_job(cluster.dispatcher);
    }
    progress_stop(&cluster.progress);
    report->times = (struct cluster_times){job.first_ready_ns, job.last_commit_ns};

    supervisor_destroy(cluster.supervisor, job.state == JOB_COMPLETE ? GRACE_MS : 0);
    dispatcher_destroy(cluster.dispatcher);
    transport_close(cluster.transport);
    free(cluster.shares);
    return ok;
}
