/* The real dispatcher, with the world as its transport and clock, and a queue that submits jobs. */
#include "base/bounds.h"
#include "base/log.h"
#include "tests/simulation/world.h"

enum {
    /* A store that wakes the dispatcher gets this many more polls in a step, so far apart. */
    MOST_WAKINGS = 2,
    WAKING_MS = 2,
};

static Sheaf__Envelope *unpack(const struct world *world, const void *bytes, size_t size)
{
    struct error error;
    Sheaf__Envelope *envelope = wire_unpack(bytes, size, &error);
    world_require(world, envelope != NULL, "every message is well formed");
    return envelope;
}

static void check_sent(struct world *world, peer_id to, const Sheaf__Envelope *envelope)
{
    Sheaf__Envelope__BodyCase body = envelope->body_case;
    world->paths[PATH_LOAD] += body == SHEAF__ENVELOPE__BODY_LOAD;
    world->paths[PATH_GRANT] += body == SHEAF__ENVELOPE__BODY_GRANT;
    world->paths[PATH_WITHDRAW] += body == SHEAF__ENVELOPE__BODY_WITHDRAWAL;
    world->paths[PATH_WORKER_STALLED] += body == SHEAF__ENVELOPE__BODY_ABORT;
    world->paths[PATH_WORKER_MOVED] +=
        body == SHEAF__ENVELOPE__BODY_UNLOAD && !envelope->unload->discard;

    if (body == SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT) {
        const struct job *job = world_find_job(world, envelope->job_id);
        for (size_t i = 0; i < envelope->acknowledgement->n_batches; i++) {
            model_store_check_acknowledgement(job->store, to,
                                              envelope->acknowledgement->batches[i]);
            world->paths[PATH_ACKNOWLEDGE]++;
        }
    }
}

static bool send_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct world *world = ((struct daemon *)transport)->world;
    Sheaf__Envelope *envelope = unpack(world, bytes, size);
    check_sent(world, to, envelope);
    wire_free(envelope);

    world_post(world, &world->to_workers, to, bytes, size);
    return true;
}

static void note_received(struct world *world, peer_id from, const Sheaf__Envelope *envelope)
{
    const Sheaf__Flow *flow = envelope->flow;
    if (flow && flow->wanted_bytes > flow->sent_bytes) {
        world->largest_demand_bytes =
            size_max(world->largest_demand_bytes, flow->wanted_bytes - flow->sent_bytes);
    }

    const struct process *sender = &world_find_slot(world, from)->process;
    if (envelope->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT && sender->id == from &&
        envelope->heartbeat->memory_bytes == LARGE_MEMORY_BYTES && !sender->is_draining) {
        world->daemon.large_worker_ms = world->now_ms;
    }
}

static bool receive_message(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct world *world = ((struct daemon *)transport)->world;
    if (!world_deliver(world, &world->to_daemon, from, out)) {
        return false;
    }

    Sheaf__Envelope *envelope = unpack(world, out->data, out->size);
    note_received(world, *from, envelope);
    wire_free(envelope);
    return true;
}

static uint64_t read_clock(void *context)
{
    const struct world *world = context;
    return world->daemon.clock_ms * 1000 * 1000;
}

static void note_job_change(void *context, const struct job_report *report)
{
    struct world *world = context;
    struct job *job = world_find_job(world, report->id);

    /* While the sound worker's first heartbeats are lost, a job has only bad hosts and is rightly
     * given up. It is then submitted again. */
    if (report->state == JOB_STOPPING) {
        job->missed_sound_worker =
            world->workers[0].is_spared && world->daemon.large_worker_ms == 0;
    }
    bool is_excused = report->state == JOB_FAILED && job->missed_sound_worker;
    job->state = is_excused ? JOB_WITHDRAWN : report->state;

    world->paths[PATH_PAUSE] += report->state == JOB_PAUSED;
    log_write(LOG_LEVEL_INFO, "job %s: %s", report->id, job_state_name(report->state));
}

void daemon_start(struct world *world)
{
    static const struct transport_kind network = {.send = send_message, .receive = receive_message};
    dispatcher_destroy(world->daemon.dispatcher);
    world->daemon =
        (struct daemon){.transport = {&network}, .world = world, .clock_ms = world->now_ms};
    log_write(LOG_LEVEL_INFO, "the daemon starts");

    struct dispatcher_options options = {
        .lease_ms = LEASE_MS,
        .slice_ms = SLICE_MS,
        .stall_ms = STALL_MS,
        .result_limit_bytes = world->result_limit_bytes,
        .on_job_change = note_job_change,
        .now_ns = read_clock,
        .context = world,
    };
    struct error error;
    world->daemon.dispatcher = dispatcher_create(&world->daemon.transport, &options, &error);
    test_require(world->daemon.dispatcher, &error);
}

/* Every second job has one owner. The priority of each owner's later jobs is only that owner's. */
static struct job_options options_for(const struct world *world, const struct job *job)
{
    size_t position = (size_t)(job - world->jobs);
    return (struct job_options){
        .owner = {position % 2 == 0 ? 'a' : 'b'},
        .priority = position < 2 ? job->priority : 0,
        .own_priority = job->priority,
        .expected_workers = dispatcher_worker_count(world->daemon.dispatcher),
        .writes_results = true,
    };
}

/* A job that was withdrawn, or whose daemon crashed, is submitted again. */
static void submit_jobs(struct world *world)
{
    struct dispatcher *dispatcher = world->daemon.dispatcher;

    for (size_t i = 0; i < world->job_count; i++) {
        struct job *job = &world->jobs[i];
        bool is_over = job->state == JOB_COMPLETE || job->state == JOB_FAILED;
        if (job->store || is_over || world->now_ms < job->submitted_ms) {
            continue;
        }

        struct job_options options = options_for(world, job);
        dispatcher_forget_job(dispatcher, job->id);
        dispatcher_add_job_store(dispatcher, model_store_open(world, job), &options);
    }
}

static void suffer_faults(struct world *world)
{
    uint64_t until_ms = world->now_ms + world_draw(world, 3 * (size_t)LEASE_MS);
    struct job *job = &world->jobs[world_draw(world, world->job_count)];

    if (world_chance(world, world->faults.daemon_crash)) {
        daemon_start(world);
    } else if (world_chance(world, world->faults.daemon_freeze)) {
        world->daemon.frozen_until_ms = until_ms;
    } else if (world_chance(world, world->faults.disk_stall)) {
        job->disk_stalled_until_ms = until_ms;
    } else if (world_chance(world, world->faults.withdrawal)) {
        dispatcher_withdraw_job(world->daemon.dispatcher, job->id);
    } else if (world_chance(world, world->faults.priority_change)) {
        job->priority = !job->priority;
        struct job_options options = options_for(world, job);
        dispatcher_update_job(world->daemon.dispatcher, job->id, &options);
    }
}

static bool step_stores(struct world *world)
{
    bool wakes = false;
    for (size_t i = 0; i < world->job_count; i++) {
        wakes |= world->jobs[i].store && model_store_step(world->jobs[i].store);
    }
    return wakes;
}

void daemon_step(struct world *world)
{
    struct daemon *daemon = &world->daemon;
    suffer_faults(world);
    if (world->now_ms < daemon->frozen_until_ms) {
        return;
    }

    uint64_t workers_lost = dispatcher_counters(daemon->dispatcher).workers_lost;
    daemon->clock_ms = world->now_ms;
    submit_jobs(world);
    dispatcher_poll(daemon->dispatcher);

    for (size_t i = 0; i < MOST_WAKINGS && step_stores(world); i++) {
        daemon->clock_ms += WAKING_MS;
        dispatcher_poll(daemon->dispatcher);
    }
    world->paths[PATH_WORKER_LOST] +=
        dispatcher_counters(daemon->dispatcher).workers_lost - workers_lost;
}
