#include "daemon/dispatch/request_policy.h"

#include "tests/support/test.h"

enum {
    SLICE_MS = 60 * 1000,
    TURN_MS = 10 * 1000,
    LONG_MS = 1000 * 1000,
};

static const struct request_job unserved = {.need = NEED_WORKER, .waited_ms = 500};

static bool serves(struct request_job job, struct request_worker worker)
{
    return request_policy_choose(&job, 1, &worker, SLICE_MS) == 0;
}

static void a_free_worker_is_taken_before_a_busy_one(void **state)
{
    (void)state;
    struct request_job fresh = {.need = NEED_WORKER};
    struct request_worker worker = {.job = POLICY_NO_JOB, .is_free = true};
    assert_true(serves(fresh, worker));
    assert_false(serves((struct request_job){.need = NEED_NONE}, worker));

    worker = (struct request_worker){.job = POLICY_NO_JOB, .has_stored_work = true};
    assert_false(serves(fresh, worker));
    assert_true(serves(unserved, worker));
}

static void a_lone_worker_takes_turns_that_outlast_its_loads(void **state)
{
    (void)state;
    struct request_worker on_requests = {.job = 0, .has_stored_work = true};
    struct request_worker on_job = {
        .job = POLICY_NO_JOB, .has_stored_work = true, .owes_turn = true};

    on_requests.turn_ms = on_job.turn_ms = TURN_MS - 1;
    assert_true(serves((struct request_job){.need = NEED_NONE, .quiet_ms = 3000}, on_requests));
    assert_false(serves(unserved, on_job));

    on_requests.turn_ms = on_job.turn_ms = TURN_MS;
    assert_false(serves(unserved, on_requests));
    assert_true(serves(unserved, on_job));

    on_requests.slowest_load_ms = on_job.slowest_load_ms = TURN_MS;
    assert_true(serves(unserved, on_requests));
    assert_false(serves(unserved, on_job));
}

static void a_job_gets_back_the_time_that_a_long_request_took(void **state)
{
    (void)state;
    struct request_worker worker = {
        .job = POLICY_NO_JOB, .has_stored_work = true, .owes_turn = true, .overstay_ms = LONG_MS};

    worker.turn_ms = LONG_MS - 1;
    assert_false(serves(unserved, worker));
    worker.turn_ms = LONG_MS;
    assert_true(serves(unserved, worker));
}

static void requests_keep_up_to_half_of_the_workers(void **state)
{
    (void)state;
    struct request_job crowded = {.need = NEED_ROOM, .workers = 1};
    struct request_worker worker = {
        .has_stored_work = true, .turn_ms = LONG_MS, .others_on_endless = 1};

    for (size_t stored = 0; stored < 4; stored++) {
        worker.others_on_stored = stored;
        worker.job = 0;
        assert_int_equal(serves(crowded, worker), stored >= 2);
        assert_false(serves((struct request_job){.need = NEED_HELP, .workers = 1}, worker));
        worker.job = POLICY_NO_JOB;
        assert_int_equal(serves(crowded, worker), stored >= 2);
    }
}

static void a_model_stays_loaded_until_another_is_wanted(void **state)
{
    (void)state;
    struct request_job jobs[] = {{.need = NEED_NONE, .quiet_ms = LONG_MS}, {.need = NEED_NONE}};
    struct request_worker worker = {.job = 0, .slowest_load_ms = 1000};
    assert_int_equal(request_policy_choose(jobs, 2, &worker, SLICE_MS), 0);

    jobs[1] = unserved;
    assert_int_equal(request_policy_choose(jobs, 2, &worker, SLICE_MS), 1);

    /* Its own client has only paused between two requests. */
    jobs[0].quiet_ms = 300;
    assert_int_equal(request_policy_choose(jobs, 2, &worker, SLICE_MS), 0);
    worker.turn_ms = TURN_MS;
    assert_int_equal(request_policy_choose(jobs, 2, &worker, SLICE_MS), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_worker_is_taken_before_a_busy_one),
        cmocka_unit_test(a_lone_worker_takes_turns_that_outlast_its_loads),
        cmocka_unit_test(a_job_gets_back_the_time_that_a_long_request_took),
        cmocka_unit_test(requests_keep_up_to_half_of_the_workers),
        cmocka_unit_test(a_model_stays_loaded_until_another_is_wanted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
