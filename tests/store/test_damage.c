/* A damaged store is named as such. It is not waited on, crashed on or passed off as whole.
 * Bytes that are added to a record are further protobuf fields, of which the last one wins. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "store/internal.h"
#include "store/results_writer.h"
#include "tests/store/stored_job.h"

static const struct test_job job = {
    .points = {"{}"},
    .rows = {{.prompt = "first"}, {.prompt = "second", .meta_json = "{\"key\":\"value\"}"}},
};

static void check_damaged(const struct error *error)
{
    test_require_contains(error->message, "job.db");
    test_require_contains(error->message, "is damaged");
}

/* Makes the job afresh, and answers its first items. */
static struct store *make_answered(const char *folder, uint64_t answer_count)
{
    struct error error;
    test_require(file_remove_tree(folder, &error), &error);

    struct store *store = stored_job_open(folder, &job);
    for (uint64_t item = 0; item < answer_count; item++) {
        stored_job_answer(store, item);
    }
    test_require(store_commit(store, &error), &error);
    return store;
}

static void make_damaged(const char *folder, uint64_t answer_count, const char *sql)
{
    store_close(make_answered(folder, answer_count));
    stored_job_run_sql(folder, sql);
}

/* The damage comes once the store is open, since opening it would find most. */
static struct store *open_damaged(const char *folder, uint64_t answer_count, const char *sql)
{
    struct store *store = make_answered(folder, answer_count);

    /* The open store holds a lock that would keep the damage out. */
    database_undo(store->database);
    stored_job_run_sql(folder, sql);
    return store;
}

static void check_export_fails(const char *folder, const char *sql)
{
    make_damaged(folder, 2, sql);

    struct error error;
    FILE *out = tmpfile();
    struct reader *reader = reader_open(folder, &error);
    assert_false(reader != NULL && results_writer_write(reader, false, out, NULL, &error));
    check_damaged(&error);
    reader_close(reader);
    fclose(out);
}

static void a_missing_result_fails_an_export(void **state)
{
    check_export_fails(*state, "DELETE FROM results WHERE row = 1");
}

static void a_damaged_result_fails_an_export(void **state)
{
    /* Point 9; row 0, which was read already; an alternative with an id and no text. */
    check_export_fails(*state, "UPDATE results SET record = record || x'1809'");
    check_export_fails(*state, "UPDATE results SET record = record || x'1000' WHERE row = 1");
    check_export_fails(*state, "UPDATE results SET record = record || x'5a01077a030a0107'");
}

static void a_damaged_row_fails_an_export(void **state)
{
    /* Its data is {"a, without an end. */
    check_export_fails(*state, "UPDATE rows SET record = record || x'3a037b2261'");
}

static void a_damaged_header_fails_an_export(void **state)
{
    /* One point, named "a", with the settings {}, and no seal. */
    check_export_fails(*state, "UPDATE header SET record = x'2a071201611a027b7d'");
}

static void check_gives_no_shard(const char *folder, const char *sql)
{
    struct store *store = open_damaged(folder, 0, sql);
    assert_false(store_is_lost(store));

    struct error error;
    assert_null(store_read_shard(store, (struct range){0, 1}, SIZE_MAX, &error));
    check_damaged(&error);
    assert_true(store_is_lost(store));
    store_close(store);
}

static void no_work_is_done_on_a_damaged_prompt(void **state)
{
    /* The prompt is "x". */
    check_gives_no_shard(*state, "UPDATE rows SET record = record || x'220178'");
}

static void no_work_is_done_on_a_damaged_item(void **state)
{
    /* Point 9; then 256 samples in one item. */
    check_gives_no_shard(*state, "UPDATE layouts SET runs = x'09000000000000000100000001000000'");
    check_gives_no_shard(*state, "UPDATE layouts SET runs = x'00000000000000000100000000010000'");
}

static void a_commit_that_meets_damage_is_not_to_be_tried_again(void **state)
{
    struct store *store = open_damaged(*state, 1, "UPDATE progress SET finished = x''");
    assert_int_equal(stored_job_answer(store, 1), STORE_ADDED);

    struct error error;
    assert_false(store_commit(store, &error));
    check_damaged(&error);
    assert_true(store_is_lost(store));
    store_close(store);
}

static void a_commit_to_a_removed_file_is_not_to_be_tried_again(void **state)
{
    struct store *store = stored_job_open(*state, &job);
    assert_int_equal(stored_job_answer(store, 0), STORE_ADDED);
    char *path = memory_format("%s/job.db", (const char *)*state);
    assert_int_equal(remove(path), 0);
    free(path);

    struct error error;
    assert_false(store_commit(store, &error));
    test_require_contains(error.message, "job.db was removed");
    assert_true(store_is_lost(store));
    store_close(store);
}

static void results_pb_is_not_written_short(void **state)
{
    struct store *store = open_damaged(*state, 2, "DELETE FROM results WHERE row = 0");
    struct error error;
    assert_false(store_finish(store, &error));
    check_damaged(&error);
    assert_true(store_is_lost(store));
    store_close(store);

    assert_false(file_exists_in(*state, "results.pb"));
    assert_false(file_exists_in(*state, "results.pb.partial"));
}

static void progress_that_contradicts_itself_is_refused(void **state)
{
    const char *damages[] = {
        "UPDATE progress SET total = 3",
        "UPDATE progress SET item_count = 3",
        "UPDATE progress SET item_count = 1",
        "UPDATE progress SET finished = finished || finished",
        "UPDATE progress SET prompt_tokens = 99",
        "UPDATE spans SET row = 0",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(damages); i++) {
        make_damaged(*state, 2, damages[i]);
        struct error error;
        assert_null(store_open(*state, &error));
        check_damaged(&error);
    }
}

static void a_job_with_a_wrong_total_does_not_end_as_if_whole(void **state)
{
    struct store *store = open_damaged(*state, 1, "UPDATE progress SET total = 3");
    assert_int_equal(stored_job_answer(store, 1), STORE_ADDED);

    struct error error;
    assert_false(store_commit(store, &error));
    check_damaged(&error);
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_missing_result_fails_an_export),
        FOLDER_TEST(a_damaged_result_fails_an_export),
        FOLDER_TEST(a_damaged_row_fails_an_export),
        FOLDER_TEST(a_damaged_header_fails_an_export),
        FOLDER_TEST(no_work_is_done_on_a_damaged_prompt),
        FOLDER_TEST(no_work_is_done_on_a_damaged_item),
        FOLDER_TEST(a_commit_that_meets_damage_is_not_to_be_tried_again),
        FOLDER_TEST(a_commit_to_a_removed_file_is_not_to_be_tried_again),
        FOLDER_TEST(results_pb_is_not_written_short),
        FOLDER_TEST(progress_that_contradicts_itself_is_refused),
        FOLDER_TEST(a_job_with_a_wrong_total_does_not_end_as_if_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
