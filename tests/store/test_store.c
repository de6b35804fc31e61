#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "store/reader.h"
#include "tests/store/stored_job.h"

static const struct test_job two_rows = {
    .points = {"{\"n\":2,\"max_tokens\":9}", "{\"max_tokens\":9}"},
    .rows = {{.prompt = "a", .meta_json = "{\"k\":1}"}, {.prompt = "b"}},
};

static void commit(struct store *store)
{
    struct error error;
    test_require(store_commit(store, &error), &error);
}

static size_t shard_size(struct store *store, size_t limit_bytes)
{
    struct error error;
    Sheaf__Shard *shard = store_read_shard(store, (struct range){0, 6}, limit_bytes, &error);
    size_t size = shard->n_items;
    sheaf__shard__free_unpacked(shard, NULL);
    return size;
}

static void shards_name_their_items_within_limits(void **state)
{
    struct store *store = stored_job_open(*state, &two_rows);
    struct error error;
    Sheaf__Shard *shard = store_read_shard(store, (struct range){1, 5}, SIZE_MAX, &error);
    assert_int_equal(shard->n_rows, 2);
    assert_null(shard->rows[0]->meta_json);
    assert_int_equal(shard->n_items, 4);

    const uint32_t expected[4][3] = {{0, 0, 1}, {0, 1, 0}, {1, 0, 0}, {1, 0, 1}};
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(shard->items[i]->number, i + 1);
        assert_int_equal(shard->items[i]->row_position, expected[i][0]);
        assert_int_equal(shard->items[i]->point_id, expected[i][1]);
        assert_int_equal(shard->items[i]->first_sample, expected[i][2]);
    }
    sheaf__shard__free_unpacked(shard, NULL);

    assert_int_equal(shard_size(store, 15), 3);
    assert_int_equal(shard_size(store, 1), 1);
    store_close(store);
}

static void the_first_success_wins(void **state)
{
    struct store *store = stored_job_open(*state, &two_rows);
    struct error error;
    struct error cause = {ERROR_WORKER_CRASH, "cut \xE6\xAD"};

    assert_int_equal(stored_job_answer(store, 0), STORE_ADDED);
    assert_int_equal(stored_job_answer(store, 0), STORE_DUPLICATE);
    assert_int_equal(store_add_failure(store, 0, &cause, NULL, &error), STORE_DUPLICATE);
    assert_int_equal(store_add_failure(store, 1, &cause, NULL, &error), STORE_ADDED);
    assert_int_equal(stored_job_answer(store, 1), STORE_ADDED);
    assert_int_equal(store_add_failure(store, 2, &cause, NULL, &error), STORE_ADDED);
    commit(store);
    assert_int_equal(store_totals(store).done, 3);
    assert_int_equal(store_totals(store).failed, 1);
    store_close(store);

    char *text = stored_job_list(*state);
    test_require_contains(text, "worker_crash: line 1: cut \xEF\xBF\xBD\n");
    free(text);

    store = stored_job_open(*state, &two_rows);
    assert_int_equal(stored_job_answer(store, 1), STORE_DUPLICATE);
    assert_int_equal(stored_job_answer(store, 2), STORE_ADDED);
    assert_int_equal(stored_job_complete(store), 3);
    assert_int_equal(store_totals(store).failed, 0);
    assert_int_equal(store_totals(store).completion_tokens, 12);
    store_close(store);
}

static void results_are_checked_against_their_item(void **state)
{
    Sheaf__Result good = SHEAF__RESULT__INIT;
    good.has_finish_reason = true;
    good.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;

    Sheaf__Result bad[] = {good, good, good, good, good, good};
    bad[0].index = 1;
    bad[1].point_id = 7;
    bad[2].sample = 1;
    bad[3].has_finish_reason = false;
    bad[4].finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_ERROR;
    bad[5].n_token_logprobs = 1;
    bad[5].token_logprobs = &(float){-1};

    struct store *store = stored_job_open(*state, &two_rows);
    struct error error;
    for (size_t i = 0; i < 6; i++) {
        assert_int_equal(store_add(store, 0, &(Sheaf__Result *){&bad[i]}, 1, &error),
                         STORE_REJECTED);
    }

    Sheaf__Result *results[] = {&good, &good};
    assert_int_equal(store_add(store, 0, results, 0, &error), STORE_REJECTED);
    assert_int_equal(store_add(store, 0, results, 2, &error), STORE_REJECTED);
    assert_int_equal(store_add(store, 6, results, 1, &error), STORE_REJECTED);
    assert_int_equal(store_pending_bytes(store), 0);
    assert_int_equal(store_add(store, 0, results, 1, &error), STORE_ADDED);
    store_close(store);
}

static void a_full_disk_loses_nothing(void **state)
{
    const struct test_job job = {.points = {"{\"n\":5000}"}, .filler_rows = 1};
    struct store *store = stored_job_open(*state, &job);
    for (uint64_t item = 0; item < 4999; item++) {
        stored_job_answer(store, item);
    }

    struct rlimit roomy;
    getrlimit(RLIMIT_FSIZE, &roomy);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 << 10, roomy.rlim_max});
    struct error error;
    bool committed = store_commit(store, &error);
    setrlimit(RLIMIT_FSIZE, &roomy);

    assert_false(committed);
    test_require_contains(error.message, "job.db");
    assert_int_equal(store_totals(store).done, 0);
    assert_int_equal(store_finished(store)->count, 0);

    assert_int_equal(stored_job_answer(store, 4999), STORE_ADDED);
    commit(store);
    assert_int_equal(store_totals(store).done, 5000);
    assert_true(store_is_complete(store));
    store_close(store);
}

static void a_paused_reader_does_not_hold_up_commits(void **state)
{
    const struct test_job job = {.points = {"{\"n\":3}"}, .filler_rows = 2000};
    struct store *store = stored_job_open(*state, &job);
    for (uint64_t item = 6000; item > 0; item -= 2) {
        stored_job_answer(store, item - 2);
    }
    commit(store);

    struct error error;
    struct reader *reader = reader_open(*state, &error);
    const Sheaf__Result *result = NULL;
    for (uint64_t item = 0; item < 6000; item += 2) {
        test_require(reader_next(reader, &result, &error), &error);
        assert_int_equal(result->index * 3 + result->sample, item);
        if (item == 0) {
            stored_job_complete(store);
        }
    }

    test_require(reader_next(reader, &result, &error), &error);
    assert_null(result);
    assert_int_equal(reader_header(reader)->totals->done, 3000);
    reader_close(reader);
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(shards_name_their_items_within_limits),
        FOLDER_TEST(the_first_success_wins),
        FOLDER_TEST(results_are_checked_against_their_item),
        FOLDER_TEST(a_full_disk_loses_nothing),
        FOLDER_TEST(a_paused_reader_does_not_hold_up_commits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
