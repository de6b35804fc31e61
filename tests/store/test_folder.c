#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "store/status.h"
#include "tests/store/stored_job.h"

static const struct test_job job = {.points = {"{}"}, .filler_rows = 3};
static const char other_host[] = "process 7 on node9\nanother-kernel\n";

static void check_refused(const char *folder, const char *message)
{
    struct error error;
    assert_null(store_open(folder, &error));
    assert_int_equal(error.code, ERROR_BAD_INPUT);
    test_require_contains(error.message, message);
}

static void check_status(const char *folder, const char *state, json_int_t done)
{
    struct error error;
    json_t *status = status_read(folder, &error);
    test_require(status != NULL, &error);
    assert_string_equal(json_string_value(json_object_get(status, "state")), state);
    assert_int_equal(json_integer_value(json_object_get(status, "done")), done);
    json_decref(status);
}

static void a_second_coordinator_is_refused(void **state)
{
    struct store *store = stored_job_open(*state, &job);
    check_refused(*state, "in use by another coordinator (process ");
    check_status(*state, "running", 0);

    stored_job_complete(store);
    store_close(store);
    check_status(*state, "complete", 3);
    assert_false(file_exists_in(*state, "sheaf.owner"));
}

static void a_killed_coordinator_keeps_its_commits_and_blocks_no_one(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        struct error error;
        struct store *store = stored_job_open(*state, &job);
        stored_job_answer(store, 1);
        store_commit(store, &error);
        stored_job_answer(store, 2);
        raise(SIGKILL);
    }
    waitpid(child, NULL, 0);
    assert_true(file_exists_in(*state, "sheaf.owner"));
    check_status(*state, "stopped", 1);

    struct store *store = stored_job_open(*state, &job);
    assert_int_equal(stored_job_complete(store), 2);
    store_close(store);
}

static void *touch_soon(void *path)
{
    clock_sleep_ms(500);
    utimensat(AT_FDCWD, path, NULL, 0);
    return NULL;
}

static void another_host_owns_the_folder_until_it_falls_silent(void **state)
{
    char *path = memory_format("%s/sheaf.owner", (char *)*state);
    stored_job_write_file(*state, "sheaf.owner", other_host);

    pthread_t thread;
    pthread_create(&thread, NULL, touch_soon, path);
    check_refused(*state, "process 7 on node9");
    pthread_join(thread, NULL);

    const struct timespec long_ago[2] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    utimensat(AT_FDCWD, path, long_ago, 0);
    store_close(stored_job_open(*state, &job));
    free(path);
}

static void an_owner_that_was_replaced_stops_writing(void **state)
{
    struct store *store = stored_job_open(*state, &job);
    stored_job_answer(store, 0);
    stored_job_write_file(*state, "sheaf.owner", other_host);

    struct error error;
    assert_false(store_commit(store, &error));
    test_require_contains(error.message, "taken over");
    store_close(store);
    assert_true(file_exists_in(*state, "sheaf.owner"));
}

static void an_owner_that_was_replaced_leaves_the_next_ones_results(void **state)
{
    struct store *store = stored_job_open(*state, &job);
    for (uint64_t item = 0; item < store_item_count(store); item++) {
        stored_job_answer(store, item);
    }
    struct error error;
    test_require(store_commit(store, &error), &error);

    stored_job_write_file(*state, "sheaf.owner", other_host);
    stored_job_write_file(*state, "results.pb.partial", "being written");
    assert_false(store_finish(store, &error));
    store_close(store);
    assert_true(file_exists_in(*state, "results.pb.partial"));
}

static void other_peoples_files_are_left_alone(void **state)
{
    stored_job_write_file(*state, "results.pb", "mine");
    check_refused(*state, "holds a results.pb but no job");
    assert_false(file_exists_in(*state, "job.db"));

    stored_job_run_sql(*state, "CREATE TABLE accounts (name)");
    struct hash before = stored_job_file_hash(*state, "job.db");
    check_refused(*state, "is not a Sheaf job");
    assert_true(hash_equal(stored_job_file_hash(*state, "job.db"), before));

    stored_job_write_file(*state, "job.db", "some notes of mine");
    check_refused(*state, "not a database");
    assert_true(hash_equal(stored_job_file_hash(*state, "results.pb"), hash_bytes("mine", 4)));
}

static void a_newer_format_is_refused(void **state)
{
    store_close(stored_job_open(*state, &job));
    stored_job_run_sql(*state, "PRAGMA user_version = 99");
    check_refused(*state, "format version 99");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_second_coordinator_is_refused),
        FOLDER_TEST(a_killed_coordinator_keeps_its_commits_and_blocks_no_one),
        FOLDER_TEST(another_host_owns_the_folder_until_it_falls_silent),
        FOLDER_TEST(an_owner_that_was_replaced_stops_writing),
        FOLDER_TEST(an_owner_that_was_replaced_leaves_the_next_ones_results),
        FOLDER_TEST(other_peoples_files_are_left_alone),
        FOLDER_TEST(a_newer_format_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
