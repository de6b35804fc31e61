#include "cluster/worker_pool.h"

#include <signal.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "transport/zeromq/zeromq.h"
#include "worker/placement.h"

enum {
    /* The rest is left to the coordinator, and to whatever else runs here. */
    WORKERS_MEMORY_PERCENT = 80,

    /* Workers that keep exiting soon after they start are restarted less often. */
    EARLY_EXIT_MS = 1000,
    PROMPT_RESTARTS = 20,
    RESTART_DELAY_MS = 1000,
};

struct slot {
    uint64_t id;             /* by which a coordinator tells that one worker replaces another */
    struct share share;      /* fixed before any worker has taken memory */
    struct worker_exit last; /* how its previous worker ended */
    bool is_frozen;

    bool wants_worker;
    uint64_t start_ms; /* when its worker was, or is to be, started */
    size_t early_exits;
};

struct worker_pool {
    struct worker_pool_options options;
    struct supervisor *supervisor;
    struct slot *slots;
    bool is_draining;
};

static struct host_limits usable_limits(void)
{
    return (struct host_limits){.cores = host_cores(),
                                .memory_bytes = host_memory_bytes() / 100 * WORKERS_MEMORY_PERCENT};
}

static struct engine_options fill_from(struct engine_options given, struct host_limits share)
{
    if (given.threads == 0) {
        given.threads = share.cores;
    }
    if (given.memory_bytes == 0) {
        given.memory_bytes = share.memory_bytes;
        given.is_memory_default = true;
    }
    return given;
}

struct engine_options worker_pool_fill_defaults(struct engine_options given, size_t worker_count)
{
    struct host_limits usable = usable_limits();
    return fill_from(given, (struct host_limits){size_max(usable.cores / worker_count, 1),
                                                 usable.memory_bytes / worker_count});
}

static const struct mpi_world *world_of(const struct worker_pool *pool)
{
    static const struct mpi_world alone = {.host_ranks = 1, .mask_ranks = 1};
    return pool->options.world ? pool->options.world : &alone;
}

/* Ranks with the same affinity mask divide its cores, as the workers of one pool do. */
static void divide_host(struct worker_pool *pool)
{
    const struct mpi_world *world = world_of(pool);
    size_t workers = pool->options.workers;

    struct host_limits usable = usable_limits();
    size_t quota = host_limits().cores / world->host_ranks * world->mask_ranks;
    usable.cores = size_min(usable.cores, quota);
    usable.memory_bytes = usable.memory_bytes / world->host_ranks * world->mask_ranks;

    struct share *shares = memory_allocate(workers * world->mask_ranks, sizeof *shares);
    placement_divide_host(usable, workers * world->mask_ranks, shares);
    for (size_t i = 0; i < workers; i++) {
        pool->slots[i] = (struct slot){.id = zeromq_random_id(),
                                       .share = shares[world->mask_index * workers + i],
                                       .wants_worker = true};
    }
    free(shares);
}

/* A launcher that gives each rank GPUs of its own does so through this variable. */
static size_t ranks_with_same_devices(const struct worker_pool *pool)
{
    return getenv("CUDA_VISIBLE_DEVICES") ? 1 : world_of(pool)->host_ranks;
}

static bool start_worker(struct worker_pool *pool, size_t index, struct error *error)
{
    const struct worker_pool_options *options = &pool->options;
    struct slot *slot = &pool->slots[index];
    struct host_limits share = {slot->share.threads, slot->share.memory_bytes};

    struct child_options child = {
        .route = &options->route,
        .slot = slot->id,
        .engine = fill_from(options->engine, share),
        .cpus = slot->share.is_bound ? &slot->share.cpus : NULL,
        .crash = slot->last.crashed && !options->on_exit ? &slot->last : NULL,
        .follows_backend_failure = slot->last.status == CHILD_BACKEND_FAILED,
        .is_quiet = options->on_exit != NULL,
    };
    child.engine.device.turn = world_of(pool)->host_index * options->workers + index;
    child.engine.device.worker_count = ranks_with_same_devices(pool) * options->workers;

    slot->wants_worker = false;
    slot->is_frozen = false;
    slot->start_ms = clock_now_ms();
    return child_start(pool->supervisor, index, &child, error);
}

static void schedule_restart(struct slot *slot, const struct worker_exit *ended)
{
    uint64_t now_ms = clock_now_ms();
    slot->early_exits = now_ms - slot->start_ms < EARLY_EXIT_MS ? slot->early_exits + 1 : 0;
    slot->start_ms = now_ms + (slot->early_exits > PROMPT_RESTARTS ? RESTART_DELAY_MS : 0);
    slot->last = *ended;
    slot->wants_worker = true;
}

static bool handle_exit(struct worker_pool *pool, struct worker_exit *ended, struct error *error)
{
    struct slot *slot = &pool->slots[ended->slot];
    if (ended->status == CHILD_BAD_INPUT) {
        return error_set(error, ERROR_BAD_INPUT, "this host cannot work for %s",
                         pool->options.route.network.endpoint);
    }

    bool is_replaced = !pool->is_draining && (ended->crashed || pool->options.on_exit);
    if (ended->crashed || is_replaced) {
        log_write(LOG_LEVEL_WARNING, "%s", ended->text);
    }

    ended->crashed = ended->crashed && !slot->is_frozen;
    if (pool->options.on_exit) {
        pool->options.on_exit(pool->options.context, ended);
    }
    if (is_replaced) {
        schedule_restart(slot, ended);
    }
    return true;
}

bool worker_pool_poll(struct worker_pool *pool, struct error *error)
{
    for (struct worker_exit ended; supervisor_reap(pool->supervisor, &ended);) {
        if (!handle_exit(pool, &ended, error)) {
            return false;
        }
    }

    for (size_t i = 0; i < pool->options.workers; i++) {
        const struct slot *slot = &pool->slots[i];
        if (slot->wants_worker && clock_now_ms() >= slot->start_ms &&
            !start_worker(pool, i, error)) {
            return false;
        }
    }
    return true;
}

struct worker_pool *worker_pool_start(const struct worker_pool_options *options,
                                      struct error *error)
{
    struct worker_pool *pool = memory_allocate(1, sizeof *pool);
    pool->options = *options;
    pool->supervisor = supervisor_create(options->workers);
    pool->slots = memory_allocate(options->workers, sizeof *pool->slots);
    divide_host(pool);

    if (!worker_pool_poll(pool, error)) {
        worker_pool_destroy(pool);
        return NULL;
    }
    return pool;
}

void worker_pool_destroy(struct worker_pool *pool)
{
    if (pool) {
        supervisor_destroy(pool->supervisor);
        free(pool->slots);
        free(pool);
    }
}

void worker_pool_drain(struct worker_pool *pool)
{
    if (pool->is_draining) {
        return;
    }

    pool->is_draining = true;
    for (size_t i = 0; i < pool->options.workers; i++) {
        pool->slots[i].wants_worker = false;
    }
    supervisor_signal_all(pool->supervisor, SIGTERM);
}

bool worker_pool_is_gone(const struct worker_pool *pool)
{
    for (size_t i = 0; i < pool->options.workers; i++) {
        if (pool->slots[i].wants_worker || worker_pool_peer(pool, i) != 0) {
            return false;
        }
    }
    return true;
}

peer_id worker_pool_peer(const struct worker_pool *pool, size_t slot)
{
    return supervisor_peer(pool->supervisor, slot);
}

bool worker_pool_kill_stuck(struct worker_pool *pool, peer_id peer)
{
    return supervisor_kill(pool->supervisor, peer);
}

void worker_pool_kill_frozen(struct worker_pool *pool, size_t slot)
{
    pool->slots[slot].is_frozen = supervisor_kill(pool->supervisor, worker_pool_peer(pool, slot));
}
