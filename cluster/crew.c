#include "cluster/crew.h"

#include <signal.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/flags/worker_flags.h"
#include "transport/zeromq/zeromq.h"
#include "worker/placement.h"

enum {
    /* Workers that die young, again and again, are started less often. */
    YOUNG_MS = 1000,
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
    size_t young_deaths;
};

struct crew {
    struct crew_options options;
    struct supervisor *supervisor;
    struct slot *slots;
    bool is_draining;
};

static const struct mpi_world *world_of(const struct crew *crew)
{
    static const struct mpi_world alone = {.host_ranks = 1, .mask_ranks = 1};
    return crew->options.world ? crew->options.world : &alone;
}

/* Ranks with the same affinity mask divide its cores as the workers of one crew would. */
static void divide_host(struct crew *crew)
{
    const struct mpi_world *world = world_of(crew);
    size_t workers = crew->options.workers;

    struct host_limits budget = worker_flags_budget();
    size_t quota = host_limits().cores / world->host_ranks * world->mask_ranks;
    budget.cores = size_min(budget.cores, quota);
    budget.memory_bytes = budget.memory_bytes / world->host_ranks * world->mask_ranks;

    struct share *shares = memory_allocate(workers * world->mask_ranks, sizeof *shares);
    placement_divide_host(budget, workers * world->mask_ranks, shares);
    for (size_t i = 0; i < workers; i++) {
        crew->slots[i] = (struct slot){.id = zeromq_random_id(),
                                       .share = shares[world->mask_index * workers + i],
                                       .wants_worker = true};
    }
    free(shares);
}

/* A launcher that gives each rank GPUs of its own does so through this variable. */
static size_t ranks_with_same_devices(const struct crew *crew)
{
    return getenv("CUDA_VISIBLE_DEVICES") ? 1 : world_of(crew)->host_ranks;
}

static bool start_worker(struct crew *crew, size_t index, struct error *error)
{
    const struct crew_options *options = &crew->options;
    struct slot *slot = &crew->slots[index];
    struct host_limits share = {slot->share.threads, slot->share.memory_bytes};

    struct child_orders orders = {
        .route = &options->route,
        .slot = slot->id,
        .engine = worker_flags_fill(options->engine, share),
        .cpus = slot->share.is_bound ? &slot->share.cpus : NULL,
        .crash = slot->last.crashed && !options->on_exit ? &slot->last : NULL,
        .follows_backend_failure = slot->last.status == CHILD_BACKEND_FAILED,
        .is_quiet = options->on_exit != NULL,
    };
    orders.engine.device.turn = world_of(crew)->host_index * options->workers + index;
    orders.engine.device.worker_count = ranks_with_same_devices(crew) * options->workers;

    slot->wants_worker = false;
    slot->is_frozen = false;
    slot->start_ms = clock_now_ms();
    return child_start(crew->supervisor, index, &orders, error);
}

static void plan_successor(struct slot *slot, const struct worker_exit *ended)
{
    uint64_t now_ms = clock_now_ms();
    slot->young_deaths = now_ms - slot->start_ms < YOUNG_MS ? slot->young_deaths + 1 : 0;
    slot->start_ms = now_ms + (slot->young_deaths > PROMPT_RESTARTS ? RESTART_DELAY_MS : 0);
    slot->last = *ended;
    slot->wants_worker = true;
}

static bool handle_exit(struct crew *crew, struct worker_exit *ended, struct error *error)
{
    struct slot *slot = &crew->slots[ended->slot];
    if (ended->status == STATUS_BAD_USAGE) {
        return error_set(error, ERROR_BAD_INPUT, "this host cannot work for %s",
                         crew->options.route.network.endpoint);
    }

    bool is_replaced = !crew->is_draining && (ended->crashed || crew->options.on_exit);
    if (ended->crashed || is_replaced) {
        log_write(LOG_LEVEL_WARNING, "%s", ended->text);
    }

    ended->crashed = ended->crashed && !slot->is_frozen;
    if (crew->options.on_exit) {
        crew->options.on_exit(crew->options.context, ended);
    }
    if (is_replaced) {
        plan_successor(slot, ended);
    }
    return true;
}

bool crew_tend(struct crew *crew, struct error *error)
{
    for (struct worker_exit ended; supervisor_reap(crew->supervisor, &ended);) {
        if (!handle_exit(crew, &ended, error)) {
            return false;
        }
    }

    for (size_t i = 0; i < crew->options.workers; i++) {
        const struct slot *slot = &crew->slots[i];
        if (slot->wants_worker && clock_now_ms() >= slot->start_ms &&
            !start_worker(crew, i, error)) {
            return false;
        }
    }
    return true;
}

struct crew *crew_start(const struct crew_options *options, struct error *error)
{
    struct crew *crew = memory_allocate(1, sizeof *crew);
    crew->options = *options;
    crew->supervisor = supervisor_create(options->workers);
    crew->slots = memory_allocate(options->workers, sizeof *crew->slots);
    divide_host(crew);

    if (!crew_tend(crew, error)) {
        crew_destroy(crew);
        return NULL;
    }
    return crew;
}

void crew_destroy(struct crew *crew)
{
    if (crew) {
        supervisor_destroy(crew->supervisor);
        free(crew->slots);
        free(crew);
    }
}

void crew_drain(struct crew *crew)
{
    if (crew->is_draining) {
        return;
    }

    crew->is_draining = true;
    for (size_t i = 0; i < crew->options.workers; i++) {
        crew->slots[i].wants_worker = false;
    }
    supervisor_signal_all(crew->supervisor, SIGTERM);
}

bool crew_is_gone(const struct crew *crew)
{
    for (size_t i = 0; i < crew->options.workers; i++) {
        if (crew->slots[i].wants_worker || crew_peer(crew, i) != 0) {
            return false;
        }
    }
    return true;
}

peer_id crew_peer(const struct crew *crew, size_t slot)
{
    return supervisor_peer(crew->supervisor, slot);
}

bool crew_kill_stuck(struct crew *crew, peer_id peer)
{
    return supervisor_kill(crew->supervisor, peer);
}

void crew_kill_frozen(struct crew *crew, size_t slot)
{
    crew->slots[slot].is_frozen = supervisor_kill(crew->supervisor, crew_peer(crew, slot));
}
