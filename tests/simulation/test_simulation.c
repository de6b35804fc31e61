/* Whole jobs under seeded faults. The rules that hold at every moment are checked in daemon.c. */
#include "base/memory.h"
#include "tests/simulation/world.h"

enum {
    SCHEDULES = 1000,
    BUDGET_BYTES = 32 << 20,
    HOST_SCHEDULES = 200,
    LEAST_GOOD_ITEMS = 4,
    STORM_MS = 40 * 1000,
    DEADLINE_MS = 20 * 60 * 1000,
};

static void populate(struct world *world, size_t worker_count, size_t item_count)
{
    world->worker_count = worker_count;
    world->workers = memory_allocate(worker_count, sizeof *world->workers);
    for (size_t i = 0; i < worker_count; i++) {
        world->workers[i] = (struct worker){.capacity = 2, .memory_bytes = SMALL_MEMORY_BYTES};
    }

    world->item_count = item_count;
    world->items = memory_allocate(item_count, sizeof *world->items);
}

static bool is_given_up(const struct world *world)
{
    return world->effect_counts[EFFECT_GIVE_UP] > 0;
}

static void run_until(struct world *world, uint64_t end_ms)
{
    while (world->now_ms < end_ms && !is_given_up(world) &&
           !coordinator_is_done(world->daemon.coordinator)) {
        world_step(world);
    }
}

static void run_to_end(struct world *world)
{
    world->faults = (struct faults){0};
    run_until(world, DEADLINE_MS);
    world_require(world, !is_given_up(world), "no job is given up");
    world_require(world, coordinator_is_done(world->daemon.coordinator), "every job ends");

    for (size_t i = 0; i < world->item_count; i++) {
        const struct item *item = &world->items[i];
        world_require(world, item->commits == 1, "every item is stored exactly once");

        bool must_fail = item->nature != ITEM_PLAIN || item->needed_bytes > LARGE_MEMORY_BYTES;
        world_require(world, item->has_failed == must_fail || item->needed_bytes > 0,
                      "just the planted items fail");
    }
}

static void require_budget_held(const struct world *world)
{
    world_require(world,
                  world->most_held_bytes <= world->budget_bytes + world->largest_demand_bytes,
                  "results stay within the budget, and one demand");
}

/* Half of all schedules are free of each fault, so that none hides another. */
static unsigned draw_rate(struct world *world, unsigned most)
{
    return world_chance(world, 500) ? (unsigned)world_draw(world, most + 1) : 0;
}

/* An orderly cluster has none of the faults that let a worker use credit that was taken back. */
static void draw_faults(struct world *world, bool is_orderly)
{
    struct faults *faults = &world->faults;
    faults->loss = draw_rate(world, 250);
    faults->host_loss = draw_rate(world, 10);
    faults->drain = draw_rate(world, 20);
    faults->commit_failure = draw_rate(world, 600);
    faults->disk_stall = draw_rate(world, 30);
    faults->innocent_crashes = draw_rate(world, 1);
    if (is_orderly) {
        return;
    }

    faults->delay = draw_rate(world, 200);
    faults->duplication = draw_rate(world, 200);
    faults->partition = draw_rate(world, 20);
    faults->freeze = draw_rate(world, 20);
    faults->daemon_crash = draw_rate(world, 30);
    faults->daemon_freeze = draw_rate(world, 10);
}

static void draw_job(struct world *world)
{
    size_t worker_count = 1 + world_draw(world, 5);
    populate(world, worker_count, 1 + world_draw(world, 150));
    for (size_t i = 0; i < worker_count; i++) {
        world->workers[i].capacity = 1 + world_draw(world, 8);
    }
    world->workers[0].memory_bytes = LARGE_MEMORY_BYTES;

    /* Only a large budget gives out more than is demanded. */
    size_t result_bytes = world_chance(world, 100) ? 20000 : 200;
    world->budget_bytes = result_bytes * (1 + world_draw(world, 20));

    for (size_t i = 0; i < world->item_count; i++) {
        struct item *item = &world->items[i];
        item->result_bytes = world_draw(world, result_bytes);
        item->steps = 1 + (unsigned)world_draw(world, world_chance(world, 30) ? 30 : 4);

        /* A job that is mostly poison cannot be told from a bad host. */
        if (i >= LEAST_GOOD_ITEMS && world_chance(world, 10)) {
            item->nature = world_chance(world, 700) ? ITEM_CRASHES : ITEM_HANGS;
        } else if (world_chance(world, 15)) {
            item->needed_bytes = LARGE_MEMORY_BYTES + world_draw(world, 2);
        }
    }
}

static void every_schedule_stores_each_item_once(void **state)
{
    (void)state;
    size_t effect_counts[EFFECT_GIVE_UP] = {0};

    for (uint64_t schedule = 0; schedule < SCHEDULES; schedule++) {
        struct world world = {.schedule = schedule, .seed = schedule};
        bool is_orderly = schedule % 4 == 0;
        draw_job(&world);
        draw_faults(&world, is_orderly);

        world_start(&world);
        run_until(&world, STORM_MS);
        run_to_end(&world);
        if (is_orderly) {
            require_budget_held(&world);
        }

        for (size_t kind = 0; kind < EFFECT_GIVE_UP; kind++) {
            effect_counts[kind] += world.effect_counts[kind];
        }
        world_free(&world);
    }

    /* The schedules reach every path. */
    for (size_t kind = 0; kind < EFFECT_GIVE_UP; kind++) {
        assert_true(effect_counts[kind] >= 100);
    }
}

/* Most items take longer than a host that dies soon lasts. */
static void draw_lengths(struct world *world)
{
    world->budget_bytes = BUDGET_BYTES;
    for (size_t i = 0; i < world->item_count; i++) {
        world->items[i].steps = 1 + (unsigned)world_draw(world, 5 * (size_t)BAD_HOST_STEPS);
    }
}

static enum host_nature draw_bad_host(struct world *world)
{
    return HOST_DIES_LOADING + world_draw(world, 3);
}

static void bad_hosts_fail_no_good_item(void **state)
{
    (void)state;
    for (uint64_t schedule = 0; schedule < HOST_SCHEDULES; schedule++) {
        struct world world = {.schedule = schedule, .seed = schedule};
        populate(&world, 2 + world_draw(&world, 4), 96);
        draw_lengths(&world);

        size_t sound = world_draw(&world, world.worker_count);
        for (size_t i = 0; i < world.worker_count; i++) {
            world.workers[i].capacity = 1 + world_draw(&world, 64);
            world.workers[i].nature = i == sound ? HOST_SOUND : draw_bad_host(&world);
        }
        for (uint64_t poisons = world_draw(&world, 4); poisons > 0; poisons--) {
            world.items[world_draw(&world, world.item_count)].nature = ITEM_CRASHES;
        }

        world_start(&world);
        run_to_end(&world);
        world_free(&world);
    }
}

static void a_job_with_only_bad_hosts_is_given_up_and_fails_no_item(void **state)
{
    (void)state;
    for (uint64_t schedule = 0; schedule < HOST_SCHEDULES; schedule++) {
        struct world world = {.schedule = schedule, .seed = schedule};
        populate(&world, 1 + world_draw(&world, 2), schedule % 2 == 0 ? 96 : 1 + schedule % 7);
        draw_lengths(&world);
        for (size_t i = 0; i < world.worker_count; i++) {
            world.workers[i].capacity = 1 + world_draw(&world, 64);
            world.workers[i].nature = schedule % 2 == 0 ? draw_bad_host(&world) : HOST_DIES_AT_ONCE;
        }

        world_start(&world);
        run_until(&world, DEADLINE_MS);
        world_require(&world, is_given_up(&world), "the job is given up");
        world_require(&world, world.effect_counts[EFFECT_FAIL_CRASHING] == 0, "no item fails");
        world_free(&world);
    }
}

static void a_host_that_goes_bad_near_the_end_fails_no_item(void **state)
{
    (void)state;
    struct world world = {.budget_bytes = BUDGET_BYTES};
    populate(&world, 1, 40);
    world.items[39].steps = 100;

    world_start(&world);
    while (world.items[38].record == RECORD_NONE) {
        world_step(&world);
    }
    world.workers[0].nature = HOST_DIES_AT_ONCE;

    run_until(&world, DEADLINE_MS);
    assert_true(is_given_up(&world));
    assert_int_equal(world.effect_counts[EFFECT_FAIL_CRASHING], 0);
    world_free(&world);
}

static void a_bad_host_is_tried_less_and_less_often(void **state)
{
    (void)state;
    struct world world = {.budget_bytes = BUDGET_BYTES};
    populate(&world, 2, 4000);
    world.workers[1].nature = HOST_DIES_AT_ONCE;

    /* Delays of 1, 2, 4, ... 128 s follow the second to ninth crashes, and add up to 255 s. */
    world_start(&world);
    run_until(&world, 255 * 1000);
    assert_int_equal(world.workers[1].crashes, 9);
    assert_true(coordinator_set_aside_ms(world.daemon.coordinator, 2) > 0);
    assert_int_equal(coordinator_set_aside_ms(world.daemon.coordinator, 1), 0);
    world_free(&world);
}

static void one_poisonous_item_among_128_is_found_by_halving(void **state)
{
    (void)state;
    for (uint64_t poison = 0; poison < 128; poison++) {
        struct world world = {.schedule = poison, .budget_bytes = BUDGET_BYTES};
        populate(&world, 1, 128);
        world.workers[0].capacity = 128;
        world.items[poison].nature = ITEM_CRASHES;

        world_start(&world);
        run_to_end(&world);

        /* The whole batch, 7 halvings, and the retrial. */
        assert_in_range(world.workers[0].crashes, 3, 9);
        assert_in_range(world.items_begun, 128, 3 * 128);
        world_free(&world);
    }
}

static void the_only_worker_finds_every_sample_of_a_poisonous_row(void **state)
{
    (void)state;
    for (size_t capacity = 1; capacity <= 128; capacity *= 2) {
        struct world world = {.schedule = capacity, .budget_bytes = BUDGET_BYTES};
        populate(&world, 1, 400);
        world.workers[0].capacity = capacity;
        for (size_t i = 0; i < 32; i++) {
            world.items[i].nature = ITEM_CRASHES;
        }

        world_start(&world);
        run_to_end(&world);
        world_free(&world);
    }
}

static void a_stalled_disk_holds_back_500_workers(void **state)
{
    (void)state;
    struct world world = {.budget_bytes = BUDGET_BYTES, .disk_stalled_until_ms = STORM_MS};
    populate(&world, 500, 4000);
    for (size_t i = 0; i < world.item_count; i++) {
        world.items[i].result_bytes = 40000;
    }

    world_start(&world);
    run_until(&world, STORM_MS - STEP_MS);
    assert_true(coordinator_has_waiting_items(world.daemon.coordinator));
    assert_true(world.most_held_bytes >= world.budget_bytes);

    run_to_end(&world);
    require_budget_held(&world);
    assert_int_equal(world.effect_counts[EFFECT_WORKER_LOST], 0);
    world_free(&world);
}

static void an_idle_worker_takes_over_from_a_straggler(void **state)
{
    (void)state;
    struct world world = {.budget_bytes = BUDGET_BYTES};
    populate(&world, 2, 20);

    world_start(&world);
    while (world.workers[0].task_count == 0) {
        world_step(&world);
    }
    world.workers[0].is_hung = true;

    run_to_end(&world);
    assert_true(world.now_ms < STALL_MS);
    assert_int_equal(world.workers[0].task_count, 0);
    world_free(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schedule_stores_each_item_once),
        cmocka_unit_test(bad_hosts_fail_no_good_item),
        cmocka_unit_test(a_job_with_only_bad_hosts_is_given_up_and_fails_no_item),
        cmocka_unit_test(a_host_that_goes_bad_near_the_end_fails_no_item),
        cmocka_unit_test(a_bad_host_is_tried_less_and_less_often),
        cmocka_unit_test(one_poisonous_item_among_128_is_found_by_halving),
        cmocka_unit_test(the_only_worker_finds_every_sample_of_a_poisonous_row),
        cmocka_unit_test(a_stalled_disk_holds_back_500_workers),
        cmocka_unit_test(an_idle_worker_takes_over_from_a_straggler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
