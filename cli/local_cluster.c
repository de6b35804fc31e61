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
    struct one_job *dispatcher;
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

static void kill_worker(void *context, peer_id worker)
{
    supervisor_kill(context, worker);
}

static bool replace_ended_workers(struct cluster *cluster, struct error *error)
{
    for (struct worker_exit ended; supervisor_reap(cluster->supervisor, &ended);) {
        log_write(LOG_LEVEL_WARNING, "%s", ended.text);

        /* First its last results, so that their items are not blamed; then the verdict. */
        if (!one_job_poll(cluster->dispatcher, error)) {
            return false;
        }
        one_job_worker_ended(cluster->dispatcher, ended.peer, ended.crashed);
        if (!one_job_poll(cluster->dispatcher, error) ||
            !start_worker(cluster, ended.slot, error)) {
            return false;
        }
    }
    return true;
}

static bool drive(struct cluster *cluster, int *signal, struct error *error)
{
    struct pollfd signals = {.fd = cluster->options->signal_fd};

    while (*signal == 0 && !one_job_is_done(cluster->dispatcher)) {
        uint64_t ready_ms = one_job_times(cluster->dispatcher).first_ready_ns / 1000000;
        progress_show(&cluster->progress, store_totals(cluster->store), ready_ms);
        transport_wait(cluster->transport, &signals, 1, DISPATCHER_POLL_MS);

        if (signals.revents) {
            *signal = signals_take(signals.fd);
            if (*signal == 0 && !replace_ended_workers(cluster, error)) {
                return false;
            }
        }
        if (!one_job_poll(cluster->dispatcher, error)) {
            return false;
        }
    }
    return true;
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
    struct one_job_options dispatch = {
        .expected_workers = workers, .kill_worker = kill_worker, .context = cluster.supervisor};
    cluster.dispatcher = one_job_create(store, cluster.transport, &dispatch);
    cluster.progress = progress_start(store_totals(store));

    bool ok = start_workers(&cluster, workers, error) && drive(&cluster, &report->signal, error);
    progress_stop(&cluster.progress);

    /* After a failure too, but then it is the first error that counts. */
    struct error later_error;
    ok = one_job_commit(cluster.dispatcher, ok ? error : &later_error) && ok;
    report->times = one_job_times(cluster.dispatcher);

    supervisor_destroy(cluster.supervisor, one_job_is_done(cluster.dispatcher) ? GRACE_MS : 0);
    one_job_destroy(cluster.dispatcher);
    transport_close(cluster.transport);
    free(cluster.shares);
    return ok;
}
