#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/store/stored_job.h"

/* The store must hold what one run of `job` in an empty folder gives. */
static void check_equals_fresh_run(const char *folder, const struct store *store,
                                   const struct test_job *job)
{
    char *fresh_folder = memory_format("%s/fresh", folder);
    struct store *fresh = stored_job_open(fresh_folder, job);
    stored_job_complete(fresh);

    struct totals expected = store_totals(fresh);
    struct totals found = store_totals(store);
    assert_memory_equal(&found, &expected, sizeof found);
    assert_string_equal(store_header(store)->seal->rows_hash, store_header(fresh)->seal->rows_hash);

    char *expected_text = stored_job_list(fresh_folder);
    char *found_text = stored_job_list(folder);
    assert_string_equal(found_text, expected_text);

    free(found_text);
    free(expected_text);
    store_close(fresh);
    free(fresh_folder);
}

static void a_job_that_grows_gains_only_new_items(void **state)
{
    struct test_job job = {
        .points = {"{\"n\":2}"},
        .rows = {{.prompt = "a"}, {.prompt = "BAD"}, {.prompt = "c", .settings_json = "{\"n\":1}"}},
    };
    struct store *store = stored_job_open(*state, &job);
    assert_int_equal(stored_job_complete(store), 3);
    store_close(store);

    job.points[0] = "{\"n\":3}";
    job.points[1] = "{\"top_k\":5}";
    job.rows[3].prompt = "d";
    store = stored_job_open(*state, &job);
    assert_false(file_exists_in(*state, "results.pb"));

    /* Row a gains a sample and a point, c only the point, and d has 3 + 1. */
    assert_int_equal(stored_job_complete(store), 2 + 1 + 4);
    assert_int_equal(store_totals(store).total, 4 + 4 + 2 + 4);
    assert_int_equal(store_totals(store).failed, 4);
    check_equals_fresh_run(*state, store, &job);
    store_close(store);
}

static void a_refused_change_leaves_no_trace(void **state)
{
    const struct test_job job = {
        .points = {"{}"},
        .rows = {{.prompt = "a"}, {.prompt = "BAD"}, {.prompt = "c"}},
    };
    struct store *store = stored_job_open(*state, &job);
    stored_job_complete(store);
    store_close(store);
    struct hash before = stored_job_file_hash(*state, "job.db");

    struct test_job changes[] = {job, job, job, job, job};
    changes[0].points[0] = "{\"n\":2}";
    changes[0].rows[2].meta_json = "{\"k\":1}";
    changes[1].rows[1].prompt = "b";
    changes[2].rows[2].prompt = NULL;
    changes[3].points[0] = "{\"top_k\":5}";
    changes[4].retry_failed = true;
    changes[4].rows[1].prompt = "b";
    changes[4].rows[2].prompt = "z";
    const char *messages[] = {"rows: line 3 differs", "--retry-failed", "cannot lose rows", "top_k",
                              "rows: line 3 differs"};

    struct error error;
    store = store_open(*state, &error);
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++) {
        assert_false(stored_job_intake(store, &changes[i], &error));
        assert_int_equal(error.code, ERROR_BAD_INPUT);
        test_require_contains(error.message, messages[i]);

        struct error foreseen;
        assert_false(stored_job_dry_run(*state, &changes[i], &foreseen));
        assert_string_equal(foreseen.message, error.message);
    }
    store_close(store);

    assert_true(hash_equal(stored_job_file_hash(*state, "job.db"), before));
    assert_true(file_exists_in(*state, "results.pb"));
}

static void a_dry_run_writes_nothing(void **state)
{
    struct error error;
    struct test_job job = {.points = {"{}"}, .rows = {{.prompt = "a"}, {.prompt = "BAD"}}};
    test_require(stored_job_dry_run(*state, &job, &error), &error);
    assert_false(file_exists_in(*state, "job.db"));

    store_close(stored_job_open(*state, &job));
    struct hash before = stored_job_file_hash(*state, "job.db");

    job.retry_failed = true;
    job.rows[1].prompt = "b";
    job.rows[2].prompt = "c";
    test_require(stored_job_dry_run(*state, &job, &error), &error);
    assert_true(hash_equal(stored_job_file_hash(*state, "job.db"), before));
}

static void retry_reruns_failures_and_takes_repairs(void **state)
{
    struct test_job job = {
        .points = {"{\"n\":2}"},
        .rows = {{.prompt = "a"}, {.prompt = "BAD"}, {.prompt = "too long"}, {.prompt = "BAD"}},
    };
    struct store *store = stored_job_open(*state, &job);
    struct error error;
    struct error cause = {ERROR_WORKER_CRASH, "crashed"};
    assert_int_equal(store_add_failure(store, 1, &cause, NULL, &error), STORE_ADDED);
    assert_int_equal(store_add_failure(store, 2, &cause, NULL, &error), STORE_ADDED);
    test_require(store_commit(store, &error), &error);
    stored_job_complete(store);

    test_require(stored_job_intake(store, &job, &error), &error);
    assert_true(file_exists_in(*state, "results.pb"));
    assert_int_equal(store_totals(store).failed, 6);

    job.retry_failed = true;
    job.rows[1].prompt = "b";
    job.rows[2] = (struct test_row){.prompt = "c", .settings_json = "{\"n\":3}"};
    test_require(stored_job_intake(store, &job, &error), &error);
    assert_int_equal(stored_job_complete(store), 1 + 2 + 3);
    assert_int_equal(store_totals(store).failed, 2);
    check_equals_fresh_run(*state, store, &job);
    store_close(store);
}

static void a_repeated_id_fails_the_later_row(void **state)
{
    const struct test_job job = {
        .points = {"{}"},
        .rows = {{"a", .id = "x"}, {.prompt = "BAD"}, {"c", .id = "x"}, {"d", .id = "1"}},
    };
    store_close(stored_job_open(*state, &job));
    struct store *store = stored_job_open(*state, &job);
    stored_job_complete(store);

    char *text = stored_job_list(*state);
    assert_string_equal(
        text, "x first 0 {} {} a -> a/0/0\n"
              "1 first 0 {} {} BAD -> bad_row: unreadable\n"
              "x first 0 {} {} c -> bad_row: line 3: the id \"x\" is already used on line 1\n"
              "1 first 0 {} {} d -> d/0/0\n");
    free(text);
    store_close(store);
}

static void a_hundred_million_items_take_little_room(void **state)
{
    const struct test_job job = {.points = {"{\"n\":100000}"}, .filler_rows = 1000};
    struct store *store = stored_job_open(*state, &job);
    assert_int_equal(store_item_count(store), 100000000);
    assert_int_equal(stored_job_answer(store, 99999999), STORE_ADDED);

    struct error error;
    test_require(store_commit(store, &error), &error);
    char *text = stored_job_list(*state);
    assert_string_equal(text, "999 first 99999 {} {} filler -> filler/0/99999\n");
    free(text);
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_job_that_grows_gains_only_new_items),
        FOLDER_TEST(a_refused_change_leaves_no_trace),
        FOLDER_TEST(a_dry_run_writes_nothing),
        FOLDER_TEST(retry_reruns_failures_and_takes_repairs),
        FOLDER_TEST(a_repeated_id_fails_the_later_row),
        FOLDER_TEST(a_hundred_million_items_take_little_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
