#include <signal.h>
#include <stdlib.h>
#include <string.h>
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

    char *text = stored_job_export(*state, &export_jsonl);
    test_require_contains(text, "\"worker_crash\",\"message\":\"line 1: cut \xEF\xBF\xBD\"");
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

static void jsonl_has_every_field(void **state)
{
    const struct test_job job = {
        .points = {"{\"logprobs\":1}"},
        .rows = {{.prompt = "a\n", .id = "x", .meta_json = "{\"k\":[1]}"}},
    };
    Sheaf__Alternatives top = SHEAF__ALTERNATIVES__INIT;
    top.n_ids = top.n_texts = top.n_logprobs = 1;
    top.ids = &(int32_t){7};
    top.texts = &(ProtobufCBinaryData){1, (uint8_t *)"\xE6"};
    top.logprobs = &(float){-0.1F};

    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_text = result.has_finish_reason = result.has_logprob = true;
    result.text = (ProtobufCBinaryData){4, (uint8_t *)"\x1b\0\xE6\xAD"};
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    result.logprob = -0.7;
    result.n_token_ids = result.n_token_logprobs = result.n_top_logprobs = 1;
    result.token_ids = &(int32_t){9};
    result.token_logprobs = &(float){-0.7F};
    result.top_logprobs = &(Sheaf__Alternatives *){&top};

    struct store *store = stored_job_open(*state, &job);
    struct error error;
    assert_int_equal(store_add(store, 0, &(Sheaf__Result *){&result}, 1, &error), STORE_ADDED);
    commit(store);
    store_close(store);

    char *text = stored_job_export(*state, &export_jsonl);
    assert_string_equal(
        text, "{\"id\":\"x\",\"index\":0,\"point\":\"first\",\"sample\":0,\"prompt\":\"a\\n\","
              "\"meta\":{\"k\":[1]},\"settings\":{\"logprobs\":1},"
              "\"text\":\"\\u001b\\u0000\xEF\xBF\xBD\",\"token_ids\":[9],"
              "\"finish_reason\":\"stop\",\"logprob\":-0.7,\"token_logprobs\":[-0.7],"
              "\"top_logprobs\":[[{\"id\":7,\"text\":\"\xEF\xBF\xBD\",\"logprob\":-0.1}]],"
              "\"prompt_tokens\":0,\"completion_tokens\":0,\"truncated_tokens\":0,"
              "\"error\":null}\n");
    free(text);

    text = stored_job_export(*state, &export_text);
    assert_string_equal(text, "\\x1b\\x00\xEF\xBF\xBD\n");
    free(text);
}

static void csv_keeps_options_that_differ_after_a_nul(void **state)
{
    Sheaf__ChoiceProb first = SHEAF__CHOICE_PROB__INIT;
    first.has_text = first.has_probability = true;
    first.text = (ProtobufCBinaryData){3, (uint8_t *)"a\0b"};
    first.probability = 0.25;
    Sheaf__ChoiceProb second = first;
    second.text.data = (uint8_t *)"a\0c";
    second.probability = 0.75;

    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_finish_reason = true;
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    result.n_choice_probs = 2;
    result.choice_probs = (Sheaf__ChoiceProb *[]){&first, &second};

    struct store *store = stored_job_open(*state, &two_rows);
    struct error error;
    assert_int_equal(store_add(store, 0, &(Sheaf__Result *){&result}, 1, &error), STORE_ADDED);
    commit(store);
    store_close(store);

    char *text = stored_job_export(*state, &export_csv);
    test_require_contains(text, "\"{\"\"a\\u0000b\"\":0.25,\"\"a\\u0000c\"\":0.75}\"");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(shards_name_their_items_within_limits),
        FOLDER_TEST(the_first_success_wins),
        FOLDER_TEST(results_are_checked_against_their_item),
        FOLDER_TEST(a_full_disk_loses_nothing),
        FOLDER_TEST(a_paused_reader_does_not_hold_up_commits),
        FOLDER_TEST(jsonl_has_every_field),
        FOLDER_TEST(csv_keeps_options_that_differ_after_a_nul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
