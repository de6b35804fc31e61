#include "daemon/direct/fair_queue.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tests/support/test.h"

static struct direct_request *make_request(size_t item_count, size_t bytes)
{
    struct direct_request *request = memory_allocate(1, sizeof *request);
    request->items = memory_allocate(item_count, sizeof *request->items);
    request->item_count = item_count;
    request->bytes = bytes;
    for (size_t i = 0; i < item_count; i++) {
        request->items[i].request = request;
    }
    return request;
}

/* NULL if the queue refuses it. */
static struct direct_request *add(struct fair_queue *queue, const char *owner, size_t item_count,
                                  size_t bytes)
{
    struct error error;
    struct direct_request *request = make_request(item_count, bytes);
    if (!fair_queue_add(queue, request, owner, &error)) {
        direct_request_free(request);
        return NULL;
    }
    return request;
}

static void start_all(struct fair_queue *queue, uint64_t capacity)
{
    while (fair_queue_start(queue, capacity)) {
    }
}

static void clear(struct fair_queue *queue)
{
    size_t count = queue->request_count;
    struct direct_request **requests = fair_queue_list(queue);
    for (size_t i = 0; i < count; i++) {
        fair_queue_remove(queue, requests[i]);
        direct_request_free(requests[i]);
    }
    free(requests);

    assert_true(LIST_EMPTY(&queue->owners));
    assert_int_equal(queue->bytes, 0);
}

static void a_second_owner_starts_at_once_and_then_gets_half(void **state)
{
    (void)state;
    struct fair_queue queue = {0};
    struct direct_request *first = add(&queue, "ada", 1000, 0);
    start_all(&queue, 64);
    assert_int_equal(first->started_count, 56);

    struct direct_request *second = add(&queue, "bob", 1000, 0);
    start_all(&queue, 64);
    assert_int_equal(second->started_count, 8);

    for (size_t finished = 0; finished < 28; finished++) {
        fair_queue_stop(&queue, &first->items[finished]);
        start_all(&queue, 64);
    }
    assert_int_equal(first->started_count, 56);
    assert_int_equal(second->started_count, 28);
    clear(&queue);
}

static void owners_take_turns_with_a_single_place(void **state)
{
    (void)state;
    struct fair_queue queue = {0};
    struct direct_request *requests[] = {add(&queue, "ada", 9, 0), add(&queue, "bob", 9, 0)};

    for (size_t turn = 0; turn < 18; turn++) {
        struct direct_item *item = fair_queue_start(&queue, 1);
        assert_non_null(item);
        assert_ptr_equal(item->request, requests[turn % 2]);
        assert_null(fair_queue_start(&queue, 1));
        fair_queue_stop(&queue, item);
    }
    assert_null(fair_queue_start(&queue, 1));
    clear(&queue);
}

static void requests_are_bounded_for_each_owner_and_in_all(void **state)
{
    (void)state;
    struct fair_queue queue = {0};
    for (int owner = 0; owner < DIRECT_MAX_REQUESTS / DIRECT_OWNER_MAX_REQUESTS; owner++) {
        char name[16];
        snprintf(name, sizeof name, "%d", owner);
        for (size_t i = 0; i < DIRECT_OWNER_MAX_REQUESTS; i++) {
            assert_non_null(add(&queue, name, 1, 0));
        }
        assert_null(add(&queue, name, 1, 0));
    }
    assert_null(add(&queue, "another", 1, 0));
    clear(&queue);
}

static void results_count_towards_the_bytes_of_their_owner(void **state)
{
    (void)state;
    struct fair_queue queue = {0};
    struct error error;
    struct direct_request *request = add(&queue, "ada", 1, DIRECT_OWNER_LIMIT_BYTES - 10);

    assert_true(fair_queue_charge(&queue, request, 10, &error));
    assert_false(fair_queue_charge(&queue, request, 1, &error));
    assert_null(add(&queue, "ada", 1, 1));
    assert_non_null(add(&queue, "bob", 1, 1));
    clear(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_owner_starts_at_once_and_then_gets_half),
        cmocka_unit_test(owners_take_turns_with_a_single_place),
        cmocka_unit_test(requests_are_bounded_for_each_owner_and_in_all),
        cmocka_unit_test(results_count_towards_the_bytes_of_their_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
