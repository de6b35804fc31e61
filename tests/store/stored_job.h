/* Jobs without a model, and a stand-in for a worker, for tests of the store. */
#pragma once

#include "store/intake/intake.h"
#include "tests/support/test.h"

#define FOLDER_TEST(test)                                                                          \
    cmocka_unit_test_setup_teardown(test, test_folder_setup, test_folder_teardown)

/* Row i is on line i + 1. Only `prompt` is needed; "BAD" makes a bad row. */
struct test_row {
    const char *prompt;
    const char *id;
    const char *settings_json;
    const char *meta_json;
};

/* Each point is the JSON of its settings. Unused places are NULL. */
struct test_job {
    const char *points[3];
    struct test_row rows[6];
    const struct test_row *more_rows;
    size_t more_row_count;
    size_t filler_rows; /* more rows after those */
    bool retry_failed;
};

bool stored_job_intake(struct store *store, const struct test_job *job, struct error *error);
bool stored_job_dry_run(const char *folder, const struct test_job *job, struct error *error);

/* Opens the folder and runs an intake, both of which must succeed. */
struct store *stored_job_open(const char *folder, const struct test_job *job);

/* Adds a result for the item, whose text is its prompt, point id and sample: "a/0/1". */
enum store_verdict stored_job_answer(struct store *store, uint64_t item);

/* Answers every unfinished item and finishes. Returns how many there were. */
uint64_t stored_job_complete(struct store *store);

/* A line for each result, to free(): "ID POINT SAMPLE SETTINGS META PROMPT -> TEXT or ERROR". */
char *stored_job_list(const char *folder);

struct hash stored_job_file_hash(const char *folder, const char *name);
void stored_job_write_file(const char *folder, const char *name, const char *text);

/* Changes job.db behind the back of the store, which must be closed. */
void stored_job_run_sql(const char *folder, const char *sql);
