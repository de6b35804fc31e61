#include "daemon/dispatch/policy.h"

#include "tests/support/test.h"

enum {
    SLICE_MS = 1000,
    STEP_MS = 100,
    MOST_JOBS = 5,
    MOST_WORKERS = 7,
    MOST_OWNERS = 3,
    MOST_OWNED_JOBS = 30,
};

static const struct policy_worker newcomer = {.job = POLICY_NO_JOB};

static void a_free_worker_takes_the_highest_priority_that_has_work_for_it(void **state)
{
    (void)state;
    struct policy_job jobs[] = {
        {.offer = OFFER_WORK, .priority = -1},
        {.offer = OFFER_WORK, .priority = 3, .workers = 100, .served_ms = 1000000},
        {.offer = OFFER_STANDBY, .priority = 5},
        {.offer = OFFER_NONE, .priority = 9},
    };

    assert_int_equal(policy_choose(jobs, 4, &newcomer, SLICE_MS), 1);
    assert_int_equal(policy_choose(jobs + 2, 2, &newcomer, SLICE_MS), 0);
    assert_int_equal(policy_choose(jobs + 3, 1, &newcomer, SLICE_MS), POLICY_NO_JOB);
    assert_int_equal(policy_choose(NULL, 0, &newcomer, SLICE_MS), POLICY_NO_JOB);
}

static void a_higher_priority_waits_for_no_turn_and_a_lower_one_gets_none(void **state)
{
    (void)state;
    struct policy_job jobs[] = {
        {.offer = OFFER_WORK, .priority = 0},
        {.offer = OFFER_WORK, .priority = 1, .served_ms = 1000000},
    };
    struct policy_worker just_loaded = {.job = 0, .slowest_load_ms = 60000};
    struct policy_worker veteran = {.job = 1, .turn_ms = 1000000};

    assert_int_equal(policy_choose(jobs, 2, &just_loaded, SLICE_MS), 1);
    assert_int_equal(policy_choose(jobs, 2, &veteran, SLICE_MS), 1);
}

static void a_worker_without_items_moves_only_for_real_work(void **state)
{
    (void)state;
    struct policy_job jobs[] = {
        {.offer = OFFER_STANDBY, .priority = 1},
        {.offer = OFFER_STANDBY, .priority = 2},
        {.offer = OFFER_WORK, .priority = 0},
    };
    struct policy_worker worker = {.job = 0};

    assert_int_equal(policy_choose(jobs, 2, &worker, SLICE_MS), 0);
    assert_int_equal(policy_choose(jobs, 3, &worker, SLICE_MS), 2);
}

static void a_turn_lasts_ten_slow_loads(void **state)
{
    (void)state;
    struct policy_job jobs[] = {{.offer = OFFER_WORK, .served_ms = 1000000}, {.offer = OFFER_WORK}};
    struct policy_worker worker = {.job = 0, .turn_ms = 29999, .slowest_load_ms = 3000};

    assert_int_equal(policy_choose(jobs, 2, &worker, SLICE_MS), 0);
    worker.turn_ms = 30000;
    assert_int_equal(policy_choose(jobs, 2, &worker, SLICE_MS), 1);
}

static void a_new_job_starts_level_with_the_leader_of_its_priority(void **state)
{
    (void)state;
    struct policy_job jobs[] = {
        {.priority = 1, .served_ms = 700},
        {.priority = 1, .served_ms = 900},
        {.priority = 2, .served_ms = 5000},
    };

    assert_int_equal(policy_entry_ms(jobs, 3, 1), 900);
    assert_int_equal(policy_entry_ms(jobs, 3, 0), 0);
}

/* Lets the worker choose, and serve for one step. Says whether it changed jobs. */
static bool serve_a_step(struct policy_job *jobs, size_t job_count, struct policy_worker *worker)
{
    jobs[worker->job].workers--;
    size_t chosen = policy_choose(jobs, job_count, worker, SLICE_MS);
    jobs[chosen].workers++;
    jobs[chosen].served_ms += STEP_MS;

    bool moves = chosen != worker->job;
    worker->turn_ms = (moves ? 0 : worker->turn_ms) + STEP_MS;
    worker->job = chosen;
    return moves;
}

static void check_sharing(size_t job_count, size_t worker_count)
{
    const uint64_t slices = 300;
    struct policy_job jobs[MOST_JOBS];
    for (size_t i = 0; i < job_count; i++) {
        jobs[i] = (struct policy_job){.offer = OFFER_WORK, .workers = i == 0 ? worker_count : 0};
    }

    struct policy_worker workers[MOST_WORKERS] = {0};
    uint64_t moves = 0;
    for (uint64_t now_ms = 0; now_ms < slices * SLICE_MS; now_ms += STEP_MS) {
        for (size_t i = 0; i < worker_count; i++) {
            moves += serve_a_step(jobs, job_count, &workers[i]);
        }
    }

    uint64_t fair_ms = slices * SLICE_MS * worker_count / job_count;
    for (size_t i = 0; i < job_count; i++) {
        assert_in_range(jobs[i].served_ms, fair_ms * 97 / 100, fair_ms * 103 / 100);
    }
    bool comes_out_even = worker_count % job_count == 0;
    assert_in_range(moves, 0, comes_out_even ? worker_count : worker_count * slices);
}

static void equals_get_equal_time_and_workers_move_at_most_once_a_slice(void **state)
{
    (void)state;
    for (size_t job_count = 1; job_count <= MOST_JOBS; job_count++) {
        for (size_t worker_count = 1; worker_count <= MOST_WORKERS; worker_count++) {
            check_sharing(job_count, worker_count);
        }
    }
}

/* The first owner has `many` jobs, and each other owner one. */
static void check_shares(size_t many, size_t owner_count, size_t worker_count)
{
    const uint64_t slices = 200;
    size_t job_count = many + owner_count - 1;
    struct policy_job jobs[MOST_OWNED_JOBS + MOST_OWNERS];
    struct policy_share shares[MOST_OWNERS] = {
        {.id = 0, .workers = worker_count}, {.id = 1}, {.id = 2}};
    for (size_t i = 0; i < job_count; i++) {
        jobs[i] = (struct policy_job){.offer = OFFER_WORK,
                                      .share.id = i < many ? 0 : i - many + 1,
                                      .own_priority = i < many ? 100 : 0,
                                      .workers = i == 0 ? worker_count : 0};
    }

    struct policy_worker workers[MOST_WORKERS] = {0};
    for (uint64_t step = 0; step < worker_count * slices * SLICE_MS / STEP_MS; step++) {
        struct policy_worker *worker = &workers[step % worker_count];
        shares[jobs[worker->job].share.id].workers--;
        for (size_t i = 0; i < job_count; i++) {
            jobs[i].share = shares[jobs[i].share.id];
        }

        serve_a_step(jobs, job_count, worker);
        shares[jobs[worker->job].share.id].workers++;
        shares[jobs[worker->job].share.id].served_ms += STEP_MS;
    }

    uint64_t fair_ms = slices * SLICE_MS * worker_count / owner_count;
    for (size_t i = 0; i < owner_count; i++) {
        assert_in_range(shares[i].served_ms, fair_ms * 97 / 100, fair_ms * 103 / 100);
    }
    for (size_t i = 0; i < many; i++) {
        assert_in_range(jobs[i].served_ms, fair_ms / many / 2, 2 * fair_ms / many);
    }
}

static void an_owner_of_many_jobs_gets_as_much_time_as_an_owner_of_one(void **state)
{
    (void)state;
    for (size_t owner_count = 2; owner_count <= MOST_OWNERS; owner_count++) {
        for (size_t worker_count = 1; worker_count <= MOST_WORKERS; worker_count++) {
            check_shares(MOST_OWNED_JOBS, owner_count, worker_count);
        }
    }
}

static void an_owners_own_priority_moves_a_worker_to_whoever_has_had_least(void **state)
{
    (void)state;
    struct policy_job jobs[] = {
        {.offer = OFFER_WORK, .share = {.id = 1, .served_ms = 500}},
        {.offer = OFFER_WORK, .share = {.id = 1, .served_ms = 500}, .own_priority = 1},
        {.offer = OFFER_WORK, .share = {.id = 2, .served_ms = 600}},
    };
    struct policy_worker just_loaded = {.job = 0};

    assert_int_equal(policy_choose(jobs, 3, &just_loaded, SLICE_MS), 1);
    jobs[2].share.served_ms = 400;
    assert_int_equal(policy_choose(jobs, 3, &just_loaded, SLICE_MS), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_worker_takes_the_highest_priority_that_has_work_for_it),
        cmocka_unit_test(a_higher_priority_waits_for_no_turn_and_a_lower_one_gets_none),
        cmocka_unit_test(a_worker_without_items_moves_only_for_real_work),
        cmocka_unit_test(a_turn_lasts_ten_slow_loads),
        cmocka_unit_test(a_new_job_starts_level_with_the_leader_of_its_priority),
        cmocka_unit_test(equals_get_equal_time_and_workers_move_at_most_once_a_slice),
        cmocka_unit_test(an_owner_of_many_jobs_gets_as_much_time_as_an_owner_of_one),
        cmocka_unit_test(an_owners_own_priority_moves_a_worker_to_whoever_has_had_least),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
