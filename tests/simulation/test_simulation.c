/* Whole jobs under seeded faults. The rules that hold at every moment are checked in store.c.
 *
 *     test_simulation [COUNT [FIRST]]
 *
 * runs COUNT schedules, numbered from FIRST. A single one also prints its log. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/simulation/world.h"

enum {
    DEFAULT_SCHEDULES = 1000,
    AMPLE_BYTES = 32 << 20,
    HOST_SCHEDULES = 200,
    LEAST_GOOD_ITEMS = 4,
    STORM_MS = 40 * 1000,
    DEADLINE_MS = 20 * 60 * 1000,
};

static void add_workers(struct world *world, size_t count)
{
    world->worker_count = count;
    world->workers = memory_allocate(count, sizeof *world->workers);
    for (size_t i = 0; i < count; i++) {
        world->workers[i] = (struct worker){.capacity = 2, .memory_bytes = SMALL_MEMORY_BYTES};
    }
}

static struct job *add_job(struct world *world, size_t item_count)
{
    struct job *job = &world->jobs[world->job_count];
    job->id[0] = (char)('a' + world->job_count++);
    job->item_count = item_count;
    job->items = memory_allocate(item_count, sizeof *job->items);
    return job;
}

/* Returns the items of the one job. */
static struct item *populate(struct world *world, size_t worker_count, size_t item_count)
{
    world->result_limit_bytes = AMPLE_BYTES;
    add_workers(world, worker_count);
    return add_job(world, item_count)->items;
}

static size_t count_jobs(const struct world *world, enum job_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < world->job_count; i++) {
        count += world->jobs[i].state == state;
    }
    return count;
}

static bool is_given_up(const struct world *world)
{
    return count_jobs(world, JOB_FAILED) > 0;
}

static bool is_complete(const struct world *world)
{
    return count_jobs(world, JOB_COMPLETE) == world->job_count;
}

static void run_until(struct world *world, uint64_t end_ms)
{
    while (world->now_ms < end_ms && !is_given_up(world) && !is_complete(world)) {
        world_step(world);
    }
}

static void check_items(const struct world *world, const struct job *job)
{
    for (size_t i = 0; i < job->item_count; i++) {
        const struct item *item = &job->items[i];
        world_require(world, item->commits == 1, "every item is stored exactly once");

        bool must_fail = item->nature != ITEM_PLAIN || item->needed_bytes > LARGE_MEMORY_BYTES;
        world_require(world, item->has_failed == must_fail || item->needed_bytes > 0,
                      "just the planted items fail");
    }
}

static void run_to_end(struct world *world)
{
    world->faults = (struct faults){0};
    run_until(world, DEADLINE_MS);
    world_require(world, !is_given_up(world), "no job is given up");
    world_require(world, is_complete(world), "every job ends");

    for (size_t i = 0; i < world->job_count; i++) {
        check_items(world, &world->jobs[i]);
    }
}

/* Paused jobs share a second limit. */
static void require_limit_held(const struct world *world)
{
    uint64_t limit_bytes = world->result_limit_bytes * (world->paths[PATH_PAUSE] > 0 ? 2 : 1);
    world_require(world, world->most_held_bytes <= limit_bytes + world->largest_demand_bytes,
                  "results stay within the limit, and one demand");
}

/* Seeded schedules */

struct schedules {
    uint64_t first;
    uint64_t count;
};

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
    faults->short_shard = draw_rate(world, 300);
    faults->withdrawal = draw_rate(world, 20);
    faults->priority_change = draw_rate(world, 50);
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

static enum host_nature draw_bad_host(struct world *world)
{
    return HOST_DIES_LOADING + world_draw(world, 3);
}

/* The first worker is large and sound. Among bad hosts it is also spared: without it the job is
 * rightly given up, and an item that it alone has tested fails if it dies during that test. */
static void draw_workers(struct world *world)
{
    add_workers(world, 1 + world_draw(world, 5));
    bool has_bad_hosts = world_chance(world, 300);

    for (size_t i = 0; i < world->worker_count; i++) {
        world->workers[i].capacity = 1 + world_draw(world, 8);
        if (i > 0 && has_bad_hosts && world_chance(world, 600)) {
            world->workers[i].nature = draw_bad_host(world);
        }
    }
    world->workers[0].memory_bytes = LARGE_MEMORY_BYTES;
    world->workers[0].is_spared = has_bad_hosts;
}

static void draw_item(struct world *world, struct item *item, bool may_be_poison)
{
    item->steps = 1 + (unsigned)world_draw(world, world_chance(world, 30) ? 30 : 4);

    if (may_be_poison && world_chance(world, 10)) {
        item->nature = world_chance(world, 700) ? ITEM_CRASHES : ITEM_HANGS;
    } else if (may_be_poison && world_chance(world, 10)) {
        item->nature = ITEM_GIVES_ERROR;
    } else if (world_chance(world, 15)) {
        item->needed_bytes = LARGE_MEMORY_BYTES + world_draw(world, 2);
    }
}

static void draw_jobs(struct world *world)
{
    /* Only a large limit gives out more credit than is demanded. */
    size_t result_bytes = world_chance(world, 100) ? 20000 : 200;
    world->result_limit_bytes = result_bytes * (1 + world_draw(world, 20));

    size_t job_count = 1 + world_draw(world, MOST_JOBS);
    while (world->job_count < job_count) {
        struct job *job = add_job(world, 1 + world_draw(world, 150 / job_count));
        job->priority = world_chance(world, 250);
        job->submitted_ms = world->job_count > 1 ? world_draw(world, 2 * (size_t)LEASE_MS) : 0;

        for (size_t i = 0; i < job->item_count; i++) {
            job->items[i].result_bytes = world_draw(world, result_bytes);

            /* A job that is mostly poison cannot be told from a bad host. */
            draw_item(world, &job->items[i], i >= LEAST_GOOD_ITEMS);
        }
    }
}

static void run_schedule(uint64_t schedule, bool shows_log, size_t paths[PATH_COUNT])
{
    struct world world = {.schedule = schedule, .seed = schedule};
    bool is_orderly = schedule % 4 == 0;
    draw_workers(&world);
    draw_jobs(&world);
    draw_faults(&world, is_orderly);
    world_show_log(shows_log ? &world : NULL);

    world_start(&world);
    run_until(&world, STORM_MS);
    run_to_end(&world);
    if (is_orderly) {
        require_limit_held(&world);
    }

    for (size_t path = 0; path < PATH_COUNT; path++) {
        paths[path] += world.paths[path];
    }
    world_free(&world);
}

static void every_schedule_stores_each_item_once(void **state)
{
    const struct schedules *schedules = *state;
    size_t paths[PATH_COUNT] = {0};

    for (uint64_t i = 0; i < schedules->count; i++) {
        run_schedule(schedules->first + i, schedules->count == 1, paths);
    }

    /* Enough schedules reach every path. */
    for (size_t path = 0; schedules->count >= DEFAULT_SCHEDULES && path < PATH_COUNT; path++) {
        assert_true(paths[path] >= schedules->count / 10);
    }
}

/* Particular cases */

/* Most items take longer than a host that dies soon lasts. */
static void draw_lengths(struct world *world, struct job *job)
{
    for (size_t i = 0; i < job->item_count; i++) {
        job->items[i].steps = 1 + (unsigned)world_draw(world, 5 * (size_t)BAD_HOST_STEPS);
    }
}

static void bad_hosts_fail_no_good_item(void **state)
{
    (void)state;
    for (uint64_t schedule = 0; schedule < HOST_SCHEDULES; schedule++) {
        struct world world = {.schedule = schedule, .seed = schedule};
        struct item *items = populate(&world, 2 + world_draw(&world, 4), 96);
        draw_lengths(&world, &world.jobs[0]);

        size_t sound = world_draw(&world, world.worker_count);
        for (size_t i = 0; i < world.worker_count; i++) {
            world.workers[i].capacity = 1 + world_draw(&world, 64);
            world.workers[i].nature = i == sound ? HOST_SOUND : draw_bad_host(&world);
        }
        for (uint64_t poisons = world_draw(&world, 4); poisons > 0; poisons--) {
            items[world_draw(&world, world.jobs[0].item_count)].nature = ITEM_CRASHES;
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
        draw_lengths(&world, &world.jobs[0]);
        for (size_t i = 0; i < world.worker_count; i++) {
            world.workers[i].capacity = 1 + world_draw(&world, 64);
            world.workers[i].nature = schedule % 2 == 0 ? draw_bad_host(&world) : HOST_DIES_AT_ONCE;
        }

        world_start(&world);
        run_until(&world, DEADLINE_MS);
        world_require(&world, is_given_up(&world), "the job is given up");
        world_require(&world, world.paths[PATH_FAIL_CRASHING] == 0, "no item fails");
        world_free(&world);
    }
}

static void a_host_that_goes_bad_near_the_end_fails_no_item(void **state)
{
    (void)state;
    struct world world = {0};
    struct item *items = populate(&world, 1, 40);
    items[39].steps = 100;

    world_start(&world);
    while (items[38].record == RECORD_NONE) {
        world_step(&world);
    }
    world.workers[0].nature = HOST_DIES_AT_ONCE;

    run_until(&world, DEADLINE_MS);
    assert_true(is_given_up(&world));
    assert_int_equal(world.paths[PATH_FAIL_CRASHING], 0);
    world_free(&world);
}

static void a_bad_host_is_tried_less_and_less_often(void **state)
{
    (void)state;
    struct world world = {0};
    populate(&world, 2, 4000);
    world.workers[1].nature = HOST_DIES_AT_ONCE;

    /* Delays of 1, 2, 4, ... 128 s follow the second to ninth crashes, and add up to 255 s. */
    world_start(&world);
    run_until(&world, 255 * 1000);
    assert_int_equal(world.workers[1].crashes, 9);

    assert_int_equal(dispatcher_worker_count(world.daemon.dispatcher), 2);
    for (size_t i = 0; i < 2; i++) {
        struct worker_report worker = dispatcher_worker_at(world.daemon.dispatcher, i);
        bool is_set_aside = strstr(worker.idle_reason, "is set aside") != NULL;
        assert_int_equal(is_set_aside, worker.peer == world.workers[1].process.id);
    }
    world_free(&world);
}

static void one_poisonous_item_among_128_is_found_by_halving(void **state)
{
    (void)state;
    for (uint64_t poison = 0; poison < 128; poison++) {
        struct world world = {.schedule = poison};
        struct item *items = populate(&world, 1, 128);
        world.workers[0].capacity = 128;
        items[poison].nature = ITEM_CRASHES;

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
        struct world world = {.schedule = capacity};
        struct item *items = populate(&world, 1, 400);
        world.workers[0].capacity = capacity;
        for (size_t i = 0; i < 32; i++) {
            items[i].nature = ITEM_CRASHES;
        }

        world_start(&world);
        run_to_end(&world);
        world_free(&world);
    }
}

static void a_stalled_disk_holds_back_500_workers(void **state)
{
    (void)state;
    struct world world = {0};
    struct item *items = populate(&world, 500, 4000);
    for (size_t i = 0; i < world.jobs[0].item_count; i++) {
        items[i].result_bytes = 40000;
    }

    /* The disk stalls once the first shards have been read from it. */
    world_start(&world);
    while (world.items_begun == 0) {
        world_step(&world);
    }
    world.jobs[0].disk_stalled_until_ms = STORM_MS;

    run_until(&world, STORM_MS - STEP_MS);
    assert_true(world.items_begun < world.jobs[0].item_count);

    /* The dispatcher also counts the memory of each batch's envelope and task. */
    assert_true(world.most_held_bytes >= world.result_limit_bytes / 100 * 99);

    run_to_end(&world);
    require_limit_held(&world);
    assert_int_equal(world.paths[PATH_WORKER_LOST], 0);
    world_free(&world);
}

static void an_idle_worker_takes_over_from_a_straggler(void **state)
{
    (void)state;
    struct world world = {0};
    populate(&world, 2, 20);

    world_start(&world);
    while (world.workers[0].process.item_count == 0) {
        world_step(&world);
    }
    world.workers[0].process.is_hung = true;

    run_to_end(&world);
    assert_true(world.now_ms < STALL_MS);
    assert_int_equal(world.workers[0].process.item_count, 0);
    world_free(&world);
}

static void a_worker_that_hangs_while_it_leaves_is_ended(void **state)
{
    (void)state;
    struct world world = {0};
    populate(&world, 1, 20);

    world_start(&world);
    struct process *process = &world.workers[0].process;
    while (process->item_count == 0) {
        world_step(&world);
    }
    process->is_hung = process->is_leaving = true;
    pending_work_return_all(process->pending_work);

    run_to_end(&world);
    assert_int_equal(world.workers[0].crashes, 1);
    world_free(&world);
}

/* In one of these it comes back, to serve one job, just as the other would stop waiting for it. */
static void no_item_is_too_big_once_a_large_worker_is_back(void **state)
{
    (void)state;
    for (uint64_t back_ms = LEASE_MS; back_ms < 4 * (size_t)LEASE_MS; back_ms += STEP_MS) {
        struct world world = {.schedule = back_ms};
        populate(&world, 2, 1)->needed_bytes = LARGE_MEMORY_BYTES;
        add_job(&world, 1)->items->needed_bytes = LARGE_MEMORY_BYTES;
        world.workers[0].memory_bytes = LARGE_MEMORY_BYTES;

        world_start(&world);
        world_step(&world);
        world.workers[0].frozen_until_ms = back_ms;

        run_to_end(&world);
        world_free(&world);
    }
}

static size_t count_workers(const struct world *world, const struct job *job)
{
    size_t count = 0;
    for (size_t i = 0; i < world->worker_count; i++) {
        const struct process *process = &world->workers[i].process;
        count += process->job == job && process->item_count > 0;
    }
    return count;
}

static void an_owner_of_two_jobs_gets_no_more_workers_than_an_owner_of_one(void **state)
{
    (void)state;
    struct world world = {0};
    populate(&world, 6, 4000);
    struct job *single = add_job(&world, 4000);
    add_job(&world, 4000);
    single->submitted_ms = 2 * (uint64_t)SLICE_MS;

    world_start(&world);
    run_until(&world, 4 * (uint64_t)SLICE_MS);
    while (world.now_ms < 10 * (uint64_t)SLICE_MS) {
        struct job_report report;
        assert_true(dispatcher_find_job(world.daemon.dispatcher, single->id, &report));
        assert_int_equal(report.worker_count, 3);
        world_step(&world);
    }
    world_free(&world);
}

static void a_higher_priority_does_not_wait_for_long_items(void **state)
{
    (void)state;
    struct world world = {0};
    struct item *items = populate(&world, 1, 2);
    items[0].steps = items[1].steps = 60 * 1000 / STEP_MS;
    struct job *urgent = add_job(&world, 2);
    urgent->priority = 1;
    urgent->submitted_ms = 10 * 1000;

    world_start(&world);
    run_until(&world, urgent->submitted_ms);
    assert_int_equal(count_workers(&world, &world.jobs[0]), 1);
    run_until(&world, urgent->submitted_ms + 10 * (uint64_t)1000);
    assert_int_equal(urgent->state, JOB_COMPLETE);

    run_to_end(&world);
    world_free(&world);
}

int main(int argc, char **argv)
{
    struct schedules schedules = {
        .count = argc > 1 ? strtoull(argv[1], NULL, 10) : DEFAULT_SCHEDULES,
        .first = argc > 2 ? strtoull(argv[2], NULL, 10) : 0,
    };
    if (schedules.count == 0) {
        print_error("usage: test_simulation [COUNT [FIRST]]\n");
        return EXIT_FAILURE;
    }
    if (argc > 1) {
        cmocka_set_test_filter("every_schedule_*");
    }

    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_schedule_stores_each_item_once, &schedules),
        cmocka_unit_test(bad_hosts_fail_no_good_item),
        cmocka_unit_test(a_job_with_only_bad_hosts_is_given_up_and_fails_no_item),
        cmocka_unit_test(a_host_that_goes_bad_near_the_end_fails_no_item),
        cmocka_unit_test(a_bad_host_is_tried_less_and_less_often),
        cmocka_unit_test(one_poisonous_item_among_128_is_found_by_halving),
        cmocka_unit_test(the_only_worker_finds_every_sample_of_a_poisonous_row),
        cmocka_unit_test(a_stalled_disk_holds_back_500_workers),
        cmocka_unit_test(an_idle_worker_takes_over_from_a_straggler),
        cmocka_unit_test(a_worker_that_hangs_while_it_leaves_is_ended),
        cmocka_unit_test(no_item_is_too_big_once_a_large_worker_is_back),
        cmocka_unit_test(an_owner_of_two_jobs_gets_no_more_workers_than_an_owner_of_one),
        cmocka_unit_test(a_higher_priority_does_not_wait_for_long_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
