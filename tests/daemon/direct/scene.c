#include "tests/daemon/direct/scene.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "store/results.h"
#include "tests/store/stored_job.h"
#include "transport/wire.h"

enum {
    HEARTBEAT_STEPS = 50,
    MEMORY_BYTES = 1000,
    MOST_ITEMS = 2 * SCENE_CAPACITY,
};

/* A row's `line` is its kind, and its `index` is how many steps its items take. */
struct held_item {
    uint64_t number;
    uint64_t lease;
    enum item_kind kind;
    uint64_t index;
    uint32_t sample;
    uint64_t steps_left;
};

struct fake_worker {
    peer_id peer;
    bool has_job;
    struct held_item items[MOST_ITEMS];
    size_t count;
    uint64_t last_batch;
};

struct scene {
    struct transport transport;
    struct dispatcher *dispatcher;
    struct store *stored;
    struct request_store *store;
    uint64_t steps;

    struct fake_worker workers[SCENE_MOST_WORKERS];
    size_t worker_count;
    peer_id last_peer;

    struct buffer incoming;
    peer_id sender;
};

/* What the dispatcher sends */

static void take_lease(struct fake_worker *worker, const Sheaf__Lease *lease)
{
    worker->count = lease->alone ? 0 : worker->count;
    for (size_t i = 0; i < lease->shard->n_items; i++) {
        const Sheaf__ShardItem *item = lease->shard->items[i];
        const Sheaf__Row *row = lease->shard->rows[item->row_position];
        assert_true(worker->count < MOST_ITEMS);
        worker->items[worker->count++] = (struct held_item){
            .number = item->number,
            .lease = lease->id,
            .kind = row->id ? ITEM_ORDINARY : (enum item_kind)row->line,
            .index = row->index,
            .sample = item->first_sample,
            .steps_left = row->index,
        };
    }
}

static void withdraw(struct fake_worker *worker, uint64_t number)
{
    for (size_t i = worker->count; i-- > 0;) {
        if (worker->items[i].number == number) {
            worker->items[i] = worker->items[--worker->count];
        }
    }
}

static void receive(struct fake_worker *worker, const Sheaf__Envelope *envelope)
{
    if (envelope->body_case == SHEAF__ENVELOPE__BODY_LOAD) {
        worker->has_job = true;
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_GRANT) {
        for (size_t i = 0; i < envelope->grant->n_leases; i++) {
            take_lease(worker, envelope->grant->leases[i]);
        }
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_WITHDRAWAL) {
        for (size_t i = 0; i < envelope->withdrawal->n_items; i++) {
            withdraw(worker, envelope->withdrawal->items[i]);
        }
    }
}

static bool take_sent(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct scene *scene = (struct scene *)transport;
    struct error error;
    Sheaf__Envelope *envelope = wire_unpack(bytes, size, &error);
    test_require(envelope, &error);

    for (size_t i = 0; i < scene->worker_count; i++) {
        if (scene->workers[i].peer == to) {
            receive(&scene->workers[i], envelope);
        }
    }
    wire_free(envelope);
    return true;
}

/* What workers send */

static bool give_incoming(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct scene *scene = (struct scene *)transport;
    *from = scene->sender;
    buffer_truncate(out, 0);
    buffer_append(out, buffer_string(&scene->incoming), scene->incoming.size);
    buffer_truncate(&scene->incoming, 0);
    return out->size > 0;
}

static void deliver(struct scene *scene, peer_id sender, const Sheaf__Envelope *envelope)
{
    scene->sender = sender;
    framing_append(&scene->incoming, &envelope->base);
    dispatcher_poll(scene->dispatcher);
}

static void beat(struct scene *scene, size_t position)
{
    const struct fake_worker *worker = &scene->workers[position];
    uint64_t leases[MOST_ITEMS];
    for (size_t i = 0; i < worker->count; i++) {
        leases[i] = worker->items[i].lease;
    }

    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = "worker";
    heartbeat.has_phase = heartbeat.has_capacity = heartbeat.has_slot = true;
    heartbeat.has_memory_bytes = heartbeat.has_progress = true;
    heartbeat.phase = worker->has_job ? SHEAF__HEARTBEAT__PHASE__PHASE_READY
                                      : SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    heartbeat.capacity = SCENE_CAPACITY;
    heartbeat.slot = position + 1;
    heartbeat.memory_bytes = MEMORY_BYTES;
    heartbeat.progress = scene->steps;
    heartbeat.leases = leases;
    heartbeat.n_leases = worker->count;

    Sheaf__Envelope envelope =
        wire_envelope(worker->has_job ? "job" : NULL, SHEAF__ENVELOPE__BODY_HEARTBEAT);
    envelope.heartbeat = &heartbeat;
    deliver(scene, worker->peer, &envelope);
}

static void send_outcome(struct scene *scene, struct fake_worker *worker, struct held_item item)
{
    Sheaf__Result result = results_failure(item.index, 0, item.sample, NULL);
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    Sheaf__Result *results[] = {&result};

    Sheaf__Outcome outcome = SHEAF__OUTCOME__INIT;
    outcome.has_item = true;
    outcome.item = item.number;
    outcome.has_needed_bytes = item.kind == ITEM_TOO_BIG;
    outcome.needed_bytes = MEMORY_BYTES + 1;
    outcome.results = results;
    outcome.n_results = !outcome.has_needed_bytes;

    struct buffer packed = {0};
    framing_append(&packed, &outcome.base);
    Sheaf__Batch batch = SHEAF__BATCH__INIT;
    batch.has_number = true;
    batch.number = ++worker->last_batch;
    batch.outcomes = &(ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
    batch.n_outcomes = 1;

    Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_BATCH);
    envelope.batch = &batch;
    deliver(scene, worker->peer, &envelope);
    buffer_free(&packed);
}

static void compute(struct scene *scene, size_t position)
{
    struct fake_worker *worker = &scene->workers[position];
    for (size_t i = 0; i < worker->count;) {
        struct held_item item = worker->items[i];
        if (item.steps_left > 0) {
            worker->items[i++].steps_left--;
        } else if (item.kind == ITEM_POISON) {
            scene_crash(scene, position);
        } else {
            withdraw(worker, item.number);
            send_outcome(scene, worker, item);
        }
    }
}

/* The scene */

void scene_step(struct scene *scene)
{
    scene->steps++;
    dispatcher_poll(scene->dispatcher);
    request_store_drop_abandoned(scene->store);

    for (size_t i = 0; i < scene->worker_count; i++) {
        compute(scene, i);
        if (scene->steps % HEARTBEAT_STEPS == 0) {
            beat(scene, i);
        }
    }
}

void scene_crash(struct scene *scene, size_t worker)
{
    dispatcher_worker_ended(scene->dispatcher, scene->workers[worker].peer, true);
    scene->workers[worker] = (struct fake_worker){.peer = ++scene->last_peer};
}

size_t scene_items_held(const struct scene *scene)
{
    size_t count = 0;
    for (size_t i = 0; i < scene->worker_count; i++) {
        count += scene->workers[i].count;
    }
    return count;
}

static bool is_abandoned(void *context)
{
    return context != NULL;
}

static void ignore_end(void *context)
{
    (void)context;
}

struct direct_request *scene_ask(struct scene *scene, enum item_kind kind, size_t item_count,
                                 unsigned steps)
{
    Sheaf__Row row = SHEAF__ROW__INIT;
    row.has_index = row.has_line = true;
    row.index = steps;
    row.line = kind;

    struct direct_request *request = memory_allocate(1, sizeof *request);
    *request = (struct direct_request){
        .rows = memory_allocate(1, sizeof(Sheaf__Row *)),
        .row_count = 1,
        .items = memory_allocate(item_count, sizeof *request->items),
        .item_count = item_count,
        .samples_left = item_count,
        .listener = {is_abandoned, ignore_end, NULL},
    };
    request->rows[0] = framing_copy(&row.base);
    for (uint32_t i = 0; i < item_count; i++) {
        request->items[i] = (struct direct_item){request, request->rows[0], i, .sample_count = 1};
    }

    request_store_add(scene->store, request, "ada");
    return request;
}

static enum peer_role tell_role(struct transport *transport, peer_id peer)
{
    (void)transport;
    (void)peer;
    return ROLE_WORKER;
}

static uint64_t read_clock(void *context)
{
    return (((struct scene *)context)->steps + 1) * SCENE_STEP_MS * 1000 * 1000;
}

struct scene *scene_open(const char *folder, size_t worker_count)
{
    static const struct transport_kind kind = {
        .send = take_sent, .receive = give_incoming, .role = tell_role};
    struct scene *scene = memory_allocate(1, sizeof *scene);
    *scene = (struct scene){.transport = {&kind}, .worker_count = worker_count};
    for (size_t i = 0; i < worker_count; i++) {
        scene->workers[i].peer = ++scene->last_peer;
    }

    struct error error;
    struct dispatcher_options options = {.is_quiet = true, .now_ns = read_clock, .context = scene};
    scene->dispatcher = dispatcher_create(&scene->transport, &options, &error);
    test_require(scene->dispatcher, &error);

    scene->stored =
        stored_job_open(folder, &(struct test_job){.points = {"{}"}, .rows = {{.prompt = "a"}}});
    scene->store = request_store_create(scene->dispatcher, store_header(scene->stored));
    return scene;
}

void scene_close(struct scene *scene)
{
    dispatcher_destroy(scene->dispatcher);
    request_store_destroy(scene->store);
    store_close(scene->stored);
    buffer_free(&scene->incoming);
    free(scene);
}
