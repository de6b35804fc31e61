#include "tests/support/test.h"

#include <stdlib.h>

#include "base/memory.h"
#include "daemon/coordinator/coordinator.h"
#include "transport/wire.h"

enum {
    WORKERS = 32,
    EFFECT_KINDS = EFFECT_GIVE_UP + 1,
    MOST_LEASES = 1024,
    MEMORY_BYTES = 1000,
};

/* What one worker has been told. */
struct worker {
    uint64_t slot;
    uint64_t capacity;
    uint64_t memory_bytes;
    uint64_t progress;
    struct range_set items;
    uint64_t leases[MOST_LEASES];
    size_t lease_count;
};

/* A coordinator whose commits always succeed, and a record of its effects. */
struct bench {
    struct coordinator *coordinator;
    uint64_t now_ms;
    struct worker workers[WORKERS];
    size_t counts[EFFECT_KINDS];
    struct effect last[EFFECT_KINDS];
};

static int setup(void **state)
{
    *state = memory_allocate(1, sizeof(struct bench));
    return 0;
}

static int teardown(void **state)
{
    struct bench *bench = *state;
    for (size_t i = 0; i < WORKERS; i++) {
        range_set_free(&bench->workers[i].items);
    }
    coordinator_destroy(bench->coordinator);
    free(bench);
    return 0;
}

static struct bench *begin(void **state, uint64_t items, size_t expected_workers)
{
    struct bench *bench = *state;
    bench->coordinator =
        coordinator_create(items, &(struct range_set){0},
                           &(struct coordinator_options){.expected_workers = expected_workers});
    return bench;
}

static void tell(struct bench *bench, struct event event)
{
    coordinator_handle(bench->coordinator, &event, bench->now_ms);
}

static void tick(struct bench *bench)
{
    tell(bench, (struct event){.kind = EVENT_TICK});

    for (struct effect effect; coordinator_next_effect(bench->coordinator, &effect);) {
        bench->counts[effect.kind]++;
        bench->last[effect.kind] = effect;

        if (effect.kind == EFFECT_COMMIT) {
            tell(bench, (struct event){.kind = EVENT_COMMITTED});
        }
        if (effect.kind == EFFECT_GRANT) {
            struct worker *worker = &bench->workers[effect.worker];
            range_set_add(&worker->items, effect.items);
            worker->leases[worker->lease_count++ % MOST_LEASES] = effect.lease;
        }
    }
}

static void beat(struct bench *bench, peer_id id, enum worker_phase phase)
{
    const struct worker *worker = &bench->workers[id];
    struct heartbeat heartbeat = {
        .slot = worker->slot,
        .phase = phase,
        .capacity = worker->capacity,
        .memory_bytes = worker->memory_bytes,
        .progress = worker->progress,
        .leases = worker->leases,
        .lease_count = worker->lease_count < MOST_LEASES ? worker->lease_count : MOST_LEASES,
    };
    tell(bench, (struct event){.kind = EVENT_HEARTBEAT, .worker = id, .heartbeat = heartbeat});
    tick(bench);
}

static void join_with(struct bench *bench, peer_id id, uint64_t capacity, uint64_t memory_bytes)
{
    bench->workers[id].capacity = capacity;
    bench->workers[id].memory_bytes = memory_bytes;
    beat(bench, id, WORKER_READY);
}

static void join(struct bench *bench, peer_id id, uint64_t capacity)
{
    join_with(bench, id, capacity, MEMORY_BYTES);
}

static uint64_t held(const struct bench *bench, peer_id id)
{
    return range_set_size(&bench->workers[id].items);
}

static void store_item(struct bench *bench, peer_id id, uint64_t item)
{
    range_set_remove(&bench->workers[id].items, (struct range){item, item + 1});
    tell(bench, (struct event){.kind = EVENT_ITEM_STORED, .worker = id, .item = item});
}

static void finish(struct bench *bench, peer_id id, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        store_item(bench, id, bench->workers[id].items.ranges[0].begin);
    }
    tick(bench);
}

static void crash(struct bench *bench, peer_id id)
{
    tell(bench, (struct event){.kind = EVENT_WORKER_CRASHED, .worker = id});
    tick(bench);
}

/* Lets time pass, while one worker keeps up its heartbeats; none does for 0. */
static void wait_ms(struct bench *bench, uint64_t duration_ms, peer_id alive)
{
    for (uint64_t end_ms = bench->now_ms + duration_ms; bench->now_ms < end_ms;) {
        bench->now_ms += COORDINATOR_TICK_MS;
        if (alive != 0) {
            beat(bench, alive, WORKER_READY);
        }
        tick(bench);
    }
}

static void a_worker_is_told_to_load_and_gets_work_once_ready(void **state)
{
    struct bench *bench = begin(state, 128, 1);

    beat(bench, 1, WORKER_IDLE);
    beat(bench, 1, WORKER_LOADING);
    assert_int_equal(bench->counts[EFFECT_LOAD], 1);
    assert_int_equal(bench->counts[EFFECT_GRANT], 0);

    join(bench, 1, 128);
    assert_int_equal(bench->counts[EFFECT_GRANT], 1);
    assert_int_equal(held(bench, 1), 128);
}

static void a_small_job_is_shared_evenly_with_workers_yet_to_come(void **state)
{
    struct bench *bench = begin(state, 90, 3);

    for (peer_id id = 1; id <= 3; id++) {
        join(bench, id, 256);
        assert_int_equal(held(bench, id), 30);
    }
}

static void a_worker_that_never_comes_does_not_hold_up_the_job(void **state)
{
    struct bench *bench = begin(state, 90, 3);

    join(bench, 1, 256);
    while (held(bench, 1) > 0) {
        finish(bench, 1, held(bench, 1));
    }
    assert_true(coordinator_is_done(bench->coordinator));
}

static void workers_hold_two_batches_and_end_together(void **state)
{
    struct bench *bench = begin(state, 1000, 2);
    join(bench, 1, 16);
    join(bench, 2, 16);
    assert_int_equal(held(bench, 1), 32);

    while (held(bench, 1) > 0 && held(bench, 2) > 0) {
        finish(bench, 1, 1);
        finish(bench, 2, 1);
        assert_in_range(held(bench, 1), 0, 32);
    }
    assert_in_range(held(bench, 1) + held(bench, 2), 0, 4);
}

static void a_worker_that_never_comes_starves_no_batch(void **state)
{
    struct bench *bench = begin(state, 90, 3);
    join(bench, 1, 256);
    beat(bench, 2, WORKER_LOADING);

    wait_ms(bench, WIRE_LEASE_MS / 2, 1);
    assert_int_equal(held(bench, 1), 90);
}

static void batches_of_any_size_stay_full_while_items_wait(void **state)
{
    static const uint64_t capacities[] = {0, 4, 4, 256, 16};
    struct bench *bench = begin(state, 3000, 4);
    for (peer_id id = 1; id <= 4; id++) {
        join(bench, id, capacities[id]);
    }

    for (peer_id turn = 0; coordinator_has_waiting_items(bench->coordinator); turn++) {
        for (peer_id id = 1; id <= 4; id++) {
            assert_true(held(bench, id) >= capacities[id]);
        }
        finish(bench, 1 + turn % 4, capacities[1 + turn % 4] / 4);
    }
}

static void neighbouring_items_seldom_go_to_different_workers(void **state)
{
    enum {
        ITEMS = 4000
    };
    struct bench *bench = begin(state, ITEMS, 4);
    for (peer_id id = 1; id <= 4; id++) {
        join(bench, id, 32);
    }

    peer_id finishers[ITEMS] = {0};
    for (peer_id id = 1; !coordinator_is_done(bench->coordinator); id = 1 + id % 4) {
        bool holds_any = held(bench, id) > 0;
        if (holds_any) {
            finishers[bench->workers[id].items.ranges[0].begin] = id;
        }
        finish(bench, id, holds_any);
    }

    /* Grants taken in turn from one queue would change hands every 8 items. */
    size_t changes = 0;
    for (size_t item = 1; item < ITEMS; item++) {
        changes += finishers[item] != finishers[item - 1];
    }
    assert_in_range(changes, 3, ITEMS / 100);
}

static void a_resumed_job_hands_out_only_what_is_unfinished(void **state)
{
    struct bench *bench = *state;
    struct range_set finished = {0};
    range_set_add(&finished, (struct range){0, 3});
    range_set_add(&finished, (struct range){5, 99999999});
    bench->coordinator = coordinator_create(100000000, &finished, &(struct coordinator_options){0});
    range_set_free(&finished);

    join(bench, 1, 8);
    const struct range expected[] = {{3, 5}, {99999999, 100000000}};
    assert_int_equal(bench->workers[1].items.count, 2);
    assert_memory_equal(bench->workers[1].items.ranges, expected, sizeof expected);
}

static void acknowledgements_wait_for_a_commit(void **state)
{
    struct bench *bench = begin(state, 2, 1);
    join(bench, 1, 8);

    store_item(bench, 1, 0);
    tell(bench, (struct event){.kind = EVENT_BATCH_RECEIVED, .worker = 1, .batch = 7});
    wait_ms(bench, COORDINATOR_COMMIT_MS - COORDINATOR_TICK_MS, 1);
    assert_int_equal(bench->counts[EFFECT_COMMIT] + bench->counts[EFFECT_ACKNOWLEDGE], 0);

    wait_ms(bench, COORDINATOR_TICK_MS, 1);
    assert_int_equal(bench->counts[EFFECT_COMMIT], 1);
    assert_int_equal(bench->last[EFFECT_ACKNOWLEDGE].batch, 7);

    /* The last item is committed at once. */
    store_item(bench, 1, 1);
    assert_false(coordinator_is_done(bench->coordinator));
    tick(bench);
    assert_true(coordinator_is_done(bench->coordinator));
}

static void a_silent_worker_loses_its_items_but_late_results_count(void **state)
{
    struct bench *bench = begin(state, 4, 1);
    join(bench, 1, 8);
    join(bench, 2, 8);
    assert_int_equal(held(bench, 2), 0);
    assert_int_equal(coordinator_items_held(bench->coordinator, 1), 4);

    wait_ms(bench, WIRE_LEASE_MS, 2);
    assert_int_equal(coordinator_items_held(bench->coordinator, 1), 0);
    assert_int_equal(held(bench, 2), 4);
    assert_int_equal(coordinator_attempt(bench->coordinator, 0), 2);

    finish(bench, 1, 3);
    finish(bench, 2, 3);
    store_item(bench, 1, 1000);
    tick(bench);
    assert_false(coordinator_is_done(bench->coordinator));
    finish(bench, 1, 1);
    assert_true(coordinator_is_done(bench->coordinator));
}

static void an_item_on_its_way_to_the_store_is_neither_awaited_nor_granted_again(void **state)
{
    struct bench *bench = begin(state, 4, 1);
    join(bench, 1, 8);
    assert_true(coordinator_awaits_item(bench->coordinator, 1, 2));
    assert_false(coordinator_awaits_item(bench->coordinator, 2, 2));

    tell(bench, (struct event){.kind = EVENT_ITEM_ARRIVED, .worker = 1, .item = 2});
    join(bench, 2, 8);
    assert_false(coordinator_awaits_item(bench->coordinator, 1, 2));
    assert_int_equal(coordinator_items_held(bench->coordinator, 1), 3);
    assert_int_equal(held(bench, 2), 0);

    store_item(bench, 1, 2);
    assert_int_equal(coordinator_items_held(bench->coordinator, 1), 3);
}

static void the_coordinators_own_stall_expires_nothing(void **state)
{
    struct bench *bench = begin(state, 4, 1);
    join(bench, 1, 8);

    bench->now_ms += 100 * COORDINATOR_STALL_MS;
    tick(bench);
    assert_int_equal(coordinator_items_held(bench->coordinator, 1), held(bench, 1));
    assert_int_equal(bench->counts[EFFECT_WORKER_STALLED], 0);
}

static void a_lost_grant_is_made_again(void **state)
{
    struct bench *bench = begin(state, 4, 1);
    join(bench, 1, 8);
    wait_ms(bench, 2 * WIRE_LEASE_MS, 1);
    assert_int_equal(bench->counts[EFFECT_GRANT], 1);

    bench->workers[1].lease_count = 0;
    range_set_free(&bench->workers[1].items);
    wait_ms(bench, COORDINATOR_TICK_MS, 1);
    assert_int_equal(held(bench, 1), 4);
}

static void the_rest_of_a_cut_grant_is_granted_next(void **state)
{
    struct bench *bench = begin(state, 10, 1);
    join(bench, 1, 16);

    uint64_t lease = bench->last[EFFECT_GRANT].lease;
    tell(bench, (struct event){.kind = EVENT_GRANT_CUT, .worker = 1, .lease = lease, .item = 3});
    tick(bench);
    assert_int_equal(bench->last[EFFECT_GRANT].items.begin, 3);
    assert_int_equal(bench->last[EFFECT_GRANT].items.end, 10);
    assert_int_equal(coordinator_attempt(bench->coordinator, 3), 1);
}

static void only_a_worker_without_progress_is_stalled(void **state)
{
    struct bench *bench = begin(state, 4, 1);
    join(bench, 1, 8);

    wait_ms(bench, COORDINATOR_STALL_MS - 1000, 1);
    bench->workers[1].progress++;
    wait_ms(bench, COORDINATOR_STALL_MS - 1000, 1);
    assert_int_equal(bench->counts[EFFECT_WORKER_STALLED], 0);

    wait_ms(bench, 2000, 1);
    assert_int_equal(bench->counts[EFFECT_WORKER_STALLED], 1);
}

static void an_item_that_crashes_workers_fails_alone(void **state)
{
    const uint64_t poison = 5;
    struct bench *bench = begin(state, 40, 1);
    peer_id id = 1;
    join(bench, id, 8);

    while (held(bench, id) > 0) {
        if (range_set_contains(&bench->workers[id].items, poison)) {
            crash(bench, id);
            join(bench, ++id, 8);
        } else {
            finish(bench, id, held(bench, id));
        }
    }

    assert_true(coordinator_is_done(bench->coordinator));
    assert_in_range(id, 4, 7);
    assert_int_equal(bench->counts[EFFECT_FAIL_CRASHING], 1);
    assert_int_equal(bench->last[EFFECT_FAIL_CRASHING].items.begin, poison);
}

static void after_two_crashes_items_still_run_in_batches(void **state)
{
    struct bench *bench = begin(state, 128, 1);
    for (peer_id id = 1; id <= 2; id++) {
        join(bench, id, 128);
        crash(bench, id);
    }

    join(bench, 3, 128);
    size_t batches = 0;
    for (; held(bench, 3) > 0; batches++) {
        finish(bench, 3, held(bench, 3));
    }
    assert_true(coordinator_is_done(bench->coordinator));
    assert_int_equal(batches, 3); /* two quarters and a half */
}

static void a_late_heartbeat_does_not_revive_a_dead_worker(void **state)
{
    struct bench *bench = begin(state, 4, 1);
    join(bench, 1, 8);
    crash(bench, 1);

    beat(bench, 1, WORKER_READY);
    join(bench, 2, 8);
    finish(bench, 2, 2);
    finish(bench, 2, 2);
    assert_true(coordinator_is_done(bench->coordinator));
}

static void workers_that_die_loading_end_the_job(void **state)
{
    struct bench *bench = begin(state, 4, 1);

    for (peer_id id = 1; id <= 3; id++) {
        assert_int_equal(bench->counts[EFFECT_GIVE_UP], 0);
        beat(bench, id, WORKER_LOADING);
        crash(bench, id);
    }
    assert_int_equal(bench->counts[EFFECT_GIVE_UP], 1);
}

static void a_host_that_dies_loading_leaves_the_job_to_one_that_works(void **state)
{
    struct bench *bench = begin(state, 4, 1);
    join(bench, 1, 8);

    for (peer_id id = 2; id < WORKERS; id++) {
        bench->workers[id].slot = 1;
        beat(bench, id, WORKER_LOADING);
        crash(bench, id);
    }
    assert_int_equal(bench->counts[EFFECT_GIVE_UP], 0);
    assert_int_equal(held(bench, 1), 4);
}

static void workers_that_die_on_every_item_end_the_job(void **state)
{
    struct bench *bench = begin(state, 1000000, 1);

    peer_id crashes = 0;
    while (bench->counts[EFFECT_GIVE_UP] == 0 && crashes < 20) {
        join(bench, ++crashes, 8);
        crash(bench, crashes);
    }
    assert_int_equal(bench->counts[EFFECT_GIVE_UP], 1);
    assert_in_range(crashes, 10, 20);
}

static void refuse(struct bench *bench, peer_id id, uint64_t item, uint64_t needed_bytes)
{
    struct event event = {
        .kind = EVENT_ITEM_TOO_BIG, .worker = id, .item = item, .needed_bytes = needed_bytes};
    tell(bench, event);
    tick(bench);
}

static void an_oversized_item_moves_to_a_larger_worker_or_fails(void **state)
{
    struct bench *bench = begin(state, 2, 1);
    join_with(bench, 1, 8, 1000);
    join_with(bench, 2, 8, 3000);

    refuse(bench, 1, 0, 2000);
    assert_true(range_set_contains(&bench->workers[2].items, 0));
    assert_int_equal(bench->counts[EFFECT_FAIL_TOO_BIG], 0);

    refuse(bench, 1, 1, 4000);
    assert_int_equal(bench->last[EFFECT_FAIL_TOO_BIG].items.begin, 1);
    assert_int_equal(bench->last[EFFECT_FAIL_TOO_BIG].needed_bytes, 4000);

    finish(bench, 2, 1);
    assert_true(coordinator_is_done(bench->coordinator));
}

static void an_item_too_big_for_its_tester_leaves_no_work_for_small_workers(void **state)
{
    struct bench *bench = begin(state, 1, 1);
    tell(bench, (struct event){.kind = EVENT_SURVEY, .memory_bytes = 2 * (size_t)MEMORY_BYTES});
    for (peer_id id = 1; id <= 2; id++) {
        join(bench, id, 8);
        crash(bench, id);
    }
    join(bench, 3, 8);
    assert_true(coordinator_awaits_another(bench->coordinator, 1));

    refuse(bench, 3, 0, 2 * (size_t)MEMORY_BYTES);
    assert_false(coordinator_has_items_for(bench->coordinator, MEMORY_BYTES));
    assert_true(coordinator_has_items_for(bench->coordinator, 2 * (size_t)MEMORY_BYTES));
}

static void an_oversized_item_waits_for_a_larger_worker_of_another_job(void **state)
{
    struct bench *bench = begin(state, 1, 1);
    tell(bench, (struct event){.kind = EVENT_SURVEY, .memory_bytes = 3000});
    join_with(bench, 1, 8, 1000);

    refuse(bench, 1, 0, 2000);
    wait_ms(bench, 3ULL * WIRE_LEASE_MS, 1);
    assert_int_equal(bench->counts[EFFECT_FAIL_TOO_BIG], 0);
    assert_false(coordinator_has_items_for(bench->coordinator, 1999));
    assert_true(coordinator_has_items_for(bench->coordinator, 2000));

    tell(bench, (struct event){.kind = EVENT_SURVEY, .memory_bytes = 1000});
    wait_ms(bench, 3ULL * WIRE_LEASE_MS, 1);
    assert_int_equal(bench->counts[EFFECT_FAIL_TOO_BIG], 1);
}

/* One step of a worker that may finish an item, repeat a result, or forget all that it was told. */
static void misbehave(struct bench *bench, peer_id id, struct range_set *stored, uint64_t *seed)
{
    struct worker *worker = &bench->workers[id];
    uint64_t choice = test_random(seed) % 100;

    if (choice < 2) {
        range_set_free(&worker->items);
        worker->lease_count = 0;
    } else if (choice < 4) {
        wait_ms(bench, WIRE_LEASE_MS, id);
    } else if (choice < 20 && stored->count > 0) {
        store_item(bench, id, stored->ranges[test_random(seed) % stored->count].begin);
    } else if (worker->items.count > 0) {
        uint64_t item = worker->items.ranges[test_random(seed) % worker->items.count].end - 1;
        range_set_add(stored, (struct range){item, item + 1});
        store_item(bench, id, item);
    }
    wait_ms(bench, COORDINATOR_TICK_MS, id);
}

static void under_loss_and_repetition_a_job_ends_just_when_all_is_stored(void **state)
{
    const uint64_t items = 60;
    const size_t workers = 3;

    for (uint64_t schedule = 0; schedule < 100; schedule++) {
        teardown(state);
        setup(state);
        struct bench *bench = begin(state, items, workers);
        for (peer_id id = 1; id <= workers; id++) {
            join(bench, id, 2 * id);
        }

        uint64_t seed = schedule;
        struct range_set stored = {0};
        for (size_t step = 0; range_set_size(&stored) < items; step++) {
            assert_true(step < 10000);
            assert_false(coordinator_is_done(bench->coordinator));
            misbehave(bench, 1 + test_random(&seed) % workers, &stored, &seed);
        }
        assert_true(coordinator_is_done(bench->coordinator));
        range_set_free(&stored);
    }
}

int main(void)
{
    struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_is_told_to_load_and_gets_work_once_ready),
        cmocka_unit_test(a_small_job_is_shared_evenly_with_workers_yet_to_come),
        cmocka_unit_test(a_worker_that_never_comes_does_not_hold_up_the_job),
        cmocka_unit_test(workers_hold_two_batches_and_end_together),
        cmocka_unit_test(a_worker_that_never_comes_starves_no_batch),
        cmocka_unit_test(batches_of_any_size_stay_full_while_items_wait),
        cmocka_unit_test(neighbouring_items_seldom_go_to_different_workers),
        cmocka_unit_test(a_resumed_job_hands_out_only_what_is_unfinished),
        cmocka_unit_test(acknowledgements_wait_for_a_commit),
        cmocka_unit_test(a_silent_worker_loses_its_items_but_late_results_count),
        cmocka_unit_test(an_item_on_its_way_to_the_store_is_neither_awaited_nor_granted_again),
        cmocka_unit_test(the_coordinators_own_stall_expires_nothing),
        cmocka_unit_test(a_lost_grant_is_made_again),
        cmocka_unit_test(the_rest_of_a_cut_grant_is_granted_next),
        cmocka_unit_test(only_a_worker_without_progress_is_stalled),
        cmocka_unit_test(an_item_that_crashes_workers_fails_alone),
        cmocka_unit_test(after_two_crashes_items_still_run_in_batches),
        cmocka_unit_test(a_late_heartbeat_does_not_revive_a_dead_worker),
        cmocka_unit_test(workers_that_die_loading_end_the_job),
        cmocka_unit_test(a_host_that_dies_loading_leaves_the_job_to_one_that_works),
        cmocka_unit_test(workers_that_die_on_every_item_end_the_job),
        cmocka_unit_test(an_oversized_item_moves_to_a_larger_worker_or_fails),
        cmocka_unit_test(an_item_too_big_for_its_tester_leaves_no_work_for_small_workers),
        cmocka_unit_test(an_oversized_item_waits_for_a_larger_worker_of_another_job),
        cmocka_unit_test(under_loss_and_repetition_a_job_ends_just_when_all_is_stored),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(tests); i++) {
        tests[i].setup_func = setup;
        tests[i].teardown_func = teardown;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
