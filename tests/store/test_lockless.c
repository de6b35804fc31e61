#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "store/database.h"
#include "tests/store/stored_job.h"

static const struct test_job job = {.points = {"{}"}, .filler_rows = 3};

/* SQLite calls fcntl only for locks. */
static int refuse_lock(int descriptor, int command, ...)
{
    (void)descriptor;
    (void)command;
    errno = ENOSYS;
    return -1;
}

static bool count_results(struct database *database, uint64_t *count, struct error *error)
{
    struct query query = query_start(database, "SELECT count(*) FROM results");
    *count = query_require(&query) ? query_number(&query, 0) : 0;
    return query_end(&query, error);
}

/* Its transaction has begun, and has read no page of the results. */
static struct database *begin_reading(const char *folder)
{
    struct error error = {0};
    struct database *database = database_open_to_read(folder, &error);
    test_require(database && database_run(database, "BEGIN; SELECT * FROM progress", &error),
                 &error);
    return database;
}

struct commit {
    struct store *store;
    atomic_bool is_done;
};

static void *commit_in_thread(void *argument)
{
    struct commit *commit = argument;
    struct error ignored;
    commit->is_done = store_commit(commit->store, &ignored);
    return NULL;
}

static void a_commit_waits_for_a_reader(void **state)
{
    struct commit commit = {.store = stored_job_open(*state, &job)};
    stored_job_answer(commit.store, 0);
    struct database *reader = begin_reading(*state);

    pthread_t thread;
    pthread_create(&thread, NULL, commit_in_thread, &commit);
    clock_sleep_ms(200);

    uint64_t count;
    struct error error = {0};
    test_require(count_results(reader, &count, &error), &error);
    assert_int_equal(count, 0);
    assert_false(commit.is_done);

    database_undo(reader);
    pthread_join(thread, NULL);
    test_require(count_results(reader, &count, &error), &error);
    assert_int_equal(count, 1);

    database_close(reader);
    store_close(commit.store);
}

static void remove_announcement(const char *folder)
{
    char *pattern = memory_format("%s/sheaf.reader-*", folder);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    unlink(found.gl_pathv[0]);
    globfree(&found);
    free(pattern);
}

static void a_reader_that_a_commit_overtakes_fails(void **state)
{
    struct store *store = stored_job_open(*state, &job);
    stored_job_answer(store, 0);
    struct database *reader = begin_reading(*state);
    remove_announcement(*state);

    struct error error = {0};
    test_require(store_commit(store, &error), &error);

    uint64_t count;
    assert_false(count_results(reader, &count, &error));
    assert_int_equal(error.code, ERROR_SYSTEM);
    test_require_contains(error.message, "changed while it was being read");

    database_close(reader);
    store_close(store);
}

int main(void)
{
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    system->xSetSystemCall(system, "fcntl", (sqlite3_syscall_ptr)refuse_lock);

    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_commit_waits_for_a_reader),
        FOLDER_TEST(a_reader_that_a_commit_overtakes_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
