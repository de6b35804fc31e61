#include "tests/support/test.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "worker/pending_work.h"

enum {
    RESEND_MS = 1000,
    OUTCOME_BYTES = 100,
};

/* A pending work, and a transport that keeps its last message. */
struct bench {
    struct transport transport;
    struct pending_work *pending;
    bool is_full;
    size_t batches;
    Sheaf__Envelope *last;
};

static bool keep_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct bench *bench = (struct bench *)transport;
    assert_true(to == PEER_COORDINATOR);
    if (bench->is_full) {
        return false;
    }

    struct error error = {0};
    wire_free(bench->last);
    bench->last = wire_unpack(bytes, size, &error);
    assert(bench->last != NULL);
    bench->batches += bench->last->body_case == SHEAF__ENVELOPE__BODY_BATCH;
    return true;
}

static const struct transport_kind keeper_kind = {.send = keep_message};

static int setup(void **state)
{
    struct bench *bench = test_calloc(1, sizeof *bench);
    bench->transport.kind = &keeper_kind;
    bench->pending = pending_work_create();
    pending_work_reset(bench->pending, "job", 0, RESEND_MS);
    *state = bench;
    return 0;
}

static int teardown(void **state)
{
    struct bench *bench = *state;
    pending_work_destroy(bench->pending);
    wire_free(bench->last);
    test_free(bench);
    return 0;
}

static bool send_due(struct bench *bench, uint64_t now_ms)
{
    return pending_work_send(bench->pending, &bench->transport, now_ms);
}

static bool finish(struct bench *bench, uint64_t item)
{
    struct finished_item finished = {.item = item};
    memset(buffer_extend(&finished.outcome, OUTCOME_BYTES), 0, OUTCOME_BYTES);
    pending_work_add_finished(bench->pending,
                              &(struct finished_list){.items = &finished, .count = 1});
    return send_due(bench, 0);
}

static void acknowledge(struct bench *bench, uint64_t batch)
{
    pending_work_acknowledge(bench->pending, &batch, 1);
}

static const Sheaf__Heartbeat *beat(struct bench *bench)
{
    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = (char *)"worker";
    assert_true(pending_work_send_heartbeat(bench->pending, &bench->transport, heartbeat));
    return bench->last->heartbeat;
}

static void a_batch_is_sent_again_until_it_is_acknowledged(void **state)
{
    struct bench *bench = *state;
    pending_work_add_credit(bench->pending, UINT32_MAX);
    assert_true(finish(bench, 0));
    bench->is_full = true;
    assert_false(finish(bench, 1));

    bench->is_full = false;
    assert_true(send_due(bench, 0));
    assert_true(send_due(bench, RESEND_MS - 1));
    assert_int_equal(bench->batches, 2);

    acknowledge(bench, 2);
    assert_true(send_due(bench, RESEND_MS));
    assert_int_equal(bench->batches, 3);
    assert_false(pending_work_is_settled(bench->pending));
    acknowledge(bench, 1);
    assert_true(pending_work_is_settled(bench->pending));
}

static void results_wait_for_credit_and_then_travel_together(void **state)
{
    struct bench *bench = *state;
    for (uint64_t item = 0; item < 4; item++) {
        finish(bench, item);
    }
    assert_int_equal(bench->last->body_case, SHEAF__ENVELOPE__BODY_DEMAND);
    beat(bench);
    assert_int_equal(bench->last->flow->wanted_bytes, OUTCOME_BYTES);
    assert_int_equal(bench->batches, 0);

    pending_work_add_credit(bench->pending, 10 * OUTCOME_BYTES);
    send_due(bench, 0);
    assert_int_equal(bench->last->batch->n_outcomes, 3);
    assert_int_equal(bench->last->flow->sent_bytes, 4 * OUTCOME_BYTES);

    /* The rest is given up. */
    beat(bench);
    assert_int_equal(bench->last->flow->sent_bytes, 10 * OUTCOME_BYTES);
    assert_int_equal(bench->last->flow->wanted_bytes, 0);
}

static void a_lease_is_listed_until_all_its_results_are_acknowledged(void **state)
{
    struct bench *bench = *state;
    pending_work_add_credit(bench->pending, UINT32_MAX);
    pending_work_add_lease(bench->pending, 7, (struct range){0, 2}, false);
    pending_work_add_lease(bench->pending, 8, (struct range){1, 4}, false);
    finish(bench, 0);
    finish(bench, 1);

    acknowledge(bench, 2);
    assert_int_equal(beat(bench)->n_leases, 2);
    acknowledge(bench, 1);
    assert_int_equal(beat(bench)->n_leases, 1);

    pending_work_withdraw(bench->pending, &(uint64_t){2}, 1);
    pending_work_return(bench->pending, (struct range){3, 4});
    assert_int_equal(beat(bench)->n_leases, 0);
    assert_int_equal(beat(bench)->n_returned, 1);
    assert_int_equal(beat(bench)->returned[0], 3);
}

static void a_lease_that_runs_alone_keeps_others_out(void **state)
{
    struct bench *bench = *state;
    assert_true(pending_work_add_lease(bench->pending, 1, (struct range){0, 5}, false));
    assert_true(pending_work_add_lease(bench->pending, 2, (struct range){9, 10}, true));
    assert_false(pending_work_add_lease(bench->pending, 3, (struct range){5, 6}, false));
    assert_int_equal(beat(bench)->n_leases, 1);

    finish(bench, 9);
    assert_true(pending_work_add_lease(bench->pending, 4, (struct range){5, 6}, false));
}

static void a_late_acknowledgement_does_not_reach_into_a_job_loaded_again(void **state)
{
    struct bench *bench = *state;
    pending_work_add_credit(bench->pending, UINT32_MAX);
    finish(bench, 0);
    uint64_t earlier = bench->last->batch->number;

    pending_work_reset(bench->pending, "job", 0, RESEND_MS);
    finish(bench, 1);
    acknowledge(bench, earlier);
    assert_false(pending_work_is_settled(bench->pending));
}

int main(void)
{
    struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_is_sent_again_until_it_is_acknowledged),
        cmocka_unit_test(results_wait_for_credit_and_then_travel_together),
        cmocka_unit_test(a_lease_is_listed_until_all_its_results_are_acknowledged),
        cmocka_unit_test(a_lease_that_runs_alone_keeps_others_out),
        cmocka_unit_test(a_late_acknowledgement_does_not_reach_into_a_job_loaded_again),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(tests); i++) {
        tests[i].setup_func = setup;
        tests[i].teardown_func = teardown;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
