#include "tests/support/test.h"

#include <stdlib.h>

#include "worker/ledger.h"

/* A transport that counts what it is given, while it has room. */
struct counter {
    struct transport transport;
    size_t sent;
    size_t room;
};

static bool count_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct counter *counter = (struct counter *)transport;
    struct error error = {0};
    Sheaf__Envelope *envelope = wire_unpack(bytes, size, &error);
    test_require(envelope != NULL, &error);
    assert_true(to == PEER_COORDINATOR && wire_is_about(envelope, "job"));
    wire_free(envelope);

    bool has_room = counter->sent < counter->room;
    counter->sent += has_room;
    return has_room;
}

static const struct transport_kind counter_kind = {.send = count_message};

static void finish(struct ledger *ledger, uint64_t item)
{
    struct finished_item finished = {.item = item};
    buffer_append_string(&finished.outcome, "outcome");
    ledger_add_finished(ledger, &(struct finished_list){.items = &finished, .count = 1});
    buffer_free(&finished.outcome);
}

static void acknowledge(struct ledger *ledger, uint64_t batch)
{
    ledger_acknowledge(ledger, &batch, 1);
}

static size_t count_leases(const struct ledger *ledger)
{
    size_t count;
    free(ledger_list_leases(ledger, &count));
    return count;
}

static void a_batch_is_sent_again_until_it_is_acknowledged(void **state)
{
    (void)state;
    struct counter counter = {.transport.kind = &counter_kind, .room = 1};
    struct ledger *ledger = ledger_create("job");
    finish(ledger, 0);
    finish(ledger, 1);

    assert_false(ledger_send(ledger, &counter.transport, 0));
    counter.room = 100;
    assert_true(ledger_send(ledger, &counter.transport, 0));
    assert_true(ledger_send(ledger, &counter.transport, LEDGER_RESEND_MS - 1));
    assert_int_equal(counter.sent, 2);

    acknowledge(ledger, 2);
    assert_true(ledger_send(ledger, &counter.transport, LEDGER_RESEND_MS));
    assert_int_equal(counter.sent, 3);
    ledger_destroy(ledger);
}

static void a_lease_is_listed_until_all_its_results_are_acknowledged(void **state)
{
    (void)state;
    struct ledger *ledger = ledger_create("job");
    ledger_add_lease(ledger, 7, (struct range){0, 2});
    ledger_add_lease(ledger, 8, (struct range){1, 3});
    finish(ledger, 0);
    finish(ledger, 1);

    acknowledge(ledger, 2);
    assert_int_equal(count_leases(ledger), 2);
    acknowledge(ledger, 1);
    assert_int_equal(count_leases(ledger), 1);

    finish(ledger, 2);
    acknowledge(ledger, 3);
    assert_int_equal(count_leases(ledger), 0);
    ledger_destroy(ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_is_sent_again_until_it_is_acknowledged),
        cmocka_unit_test(a_lease_is_listed_until_all_its_results_are_acknowledged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
