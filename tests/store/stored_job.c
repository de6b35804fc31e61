#include "tests/store/stored_job.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "proto/framing.h"
#include "store/reader.h"

static Sheaf__JobHeader *make_header(const struct test_job *job)
{
    static char *const names[] = {"first", "second", "third"};

    Sheaf__NumericsClass numerics = SHEAF__NUMERICS_CLASS__INIT;
    Sheaf__Seal seal = SHEAF__SEAL__INIT;
    seal.job_id = "job";
    seal.numerics = &numerics;

    Sheaf__SealedModel model = SHEAF__SEALED_MODEL__INIT;
    model.name = "model";
    seal.n_models = 1;
    seal.models = &(Sheaf__SealedModel *){&model};

    Sheaf__Point points[ARRAY_LENGTH(names)];
    Sheaf__Point *pointers[ARRAY_LENGTH(names)];
    Sheaf__JobHeader header = SHEAF__JOB_HEADER__INIT;
    header.seal = &seal;
    header.points = pointers;
    for (size_t i = 0; i < ARRAY_LENGTH(names) && job->points[i] != NULL; i++) {
        sheaf__point__init(&points[i]);
        points[i].has_id = true;
        points[i].id = (uint32_t)i;
        points[i].name = names[i];
        points[i].settings_json = (char *)job->points[i];
        pointers[header.n_points++] = &points[i];
    }
    return framing_copy(&header.base);
}

static bool add_row(struct intake *intake, uint64_t index, struct test_row given,
                    struct error *error)
{
    char *number = memory_format("%" PRIu64, index);
    Sheaf__Row row = SHEAF__ROW__INIT;
    row.has_index = row.has_line = row.has_prompt = true;
    row.index = index;
    row.line = index + 1;
    row.id = given.id == NULL ? number : (char *)given.id;
    row.prompt = (ProtobufCBinaryData){strlen(given.prompt), (uint8_t *)given.prompt};
    row.settings_json = (char *)given.settings_json;
    row.meta_json = (char *)given.meta_json;

    Sheaf__Error cause = SHEAF__ERROR__INIT;
    cause.code = "bad_row";
    cause.message = "unreadable";
    row.error = strcmp(given.prompt, "BAD") == 0 ? &cause : NULL;

    bool ok = intake_add(intake, &row, error);
    free(number);
    return ok;
}

/* Frees the intake, which may be NULL. */
static bool run_intake(struct intake *intake, const struct test_job *job, struct error *error)
{
    bool ok = intake != NULL;
    uint64_t index = 0;
    for (; ok && index < ARRAY_LENGTH(job->rows) && job->rows[index].prompt != NULL; index++) {
        ok = add_row(intake, index, job->rows[index], error);
    }
    for (size_t i = 0; ok && i < job->more_row_count; i++) {
        ok = add_row(intake, index++, job->more_rows[i], error);
    }
    for (size_t i = 0; ok && i < job->filler_rows; i++) {
        ok = add_row(intake, index + i, (struct test_row){.prompt = "filler"}, error);
    }

    ok = ok && intake_seal(intake, error);
    intake_free(intake);
    return ok;
}

bool stored_job_intake(struct store *store, const struct test_job *job, struct error *error)
{
    Sheaf__JobHeader *header = make_header(job);
    struct intake_options options = {.source = "rows", .retry_failed = job->retry_failed};
    struct intake *intake = intake_begin(store, header, &options, error);
    sheaf__job_header__free_unpacked(header, NULL);
    return run_intake(intake, job, error);
}

bool stored_job_dry_run(const char *folder, const struct test_job *job, struct error *error)
{
    Sheaf__JobHeader *header = make_header(job);
    struct intake_options options = {.source = "rows", .retry_failed = job->retry_failed};
    bool ok = run_intake(intake_begin_dry_run(folder, header, &options, error), job, error);
    sheaf__job_header__free_unpacked(header, NULL);
    return ok;
}

struct store *stored_job_open(const char *folder, const struct test_job *job)
{
    struct error error;
    struct store *store = store_open(folder, &error);
    test_require(store != NULL, &error);
    test_require(stored_job_intake(store, job, &error), &error);
    return store;
}

enum store_verdict stored_job_answer(struct store *store, uint64_t item)
{
    struct error error;
    Sheaf__Shard *shard = store_read_shard(store, (struct range){item, item + 1}, SIZE_MAX, &error);
    if (shard == NULL) {
        return STORE_FAILED;
    }

    const Sheaf__Row *row = shard->rows[0];
    const Sheaf__ShardItem *entry = shard->items[0];
    char *text = memory_format("%.*s/%u/%u", (int)row->prompt.len, (const char *)row->prompt.data,
                               entry->point_id, entry->first_sample);

    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_text = result.has_finish_reason = result.has_completion_tokens = true;
    result.index = row->index;
    result.point_id = entry->point_id;
    result.sample = entry->first_sample;
    result.text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_LENGTH;
    result.completion_tokens = 2;

    enum store_verdict verdict = store_add(store, item, &(Sheaf__Result *){&result}, 1, &error);
    free(text);
    sheaf__shard__free_unpacked(shard, NULL);
    return verdict;
}

uint64_t stored_job_complete(struct store *store)
{
    uint64_t count = 0;
    for (uint64_t item = 0; item < store_item_count(store); item++) {
        if (!range_set_contains(store_finished(store), item)) {
            assert_int_equal(stored_job_answer(store, item), STORE_ADDED);
            count++;
        }
    }

    struct error error;
    test_require(store_finish(store, &error), &error);
    assert_true(store_is_complete(store));
    return count;
}

static void append_result(struct buffer *out, const Sheaf__Result *result)
{
    buffer_append_format(out, "%s %s %u %s %s ", result->id, result->point, result->sample,
                         result->settings_json, result->meta_json ? result->meta_json : "{}");
    buffer_append(out, result->prompt.data, result->prompt.len);
    if (result->error != NULL) {
        buffer_append_format(out, " -> %s: %s\n", result->error->code, result->error->message);
    } else {
        buffer_append_format(out, " -> %.*s\n", (int)result->text.len, result->text.data);
    }
}

char *stored_job_list(const char *folder)
{
    struct error error;
    struct reader *reader = reader_open(folder, &error);
    test_require(reader != NULL, &error);

    struct buffer text = {0};
    for (;;) {
        const Sheaf__Result *result = NULL;
        test_require(reader_next(reader, &result, &error), &error);
        if (result == NULL) {
            reader_close(reader);
            return buffer_take(&text);
        }
        append_result(&text, result);
    }
}

struct hash stored_job_file_hash(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    struct buffer bytes = {0};
    struct error error;
    test_require(file_read(path, SIZE_MAX, &bytes, &error), &error);

    struct hash hash = hash_bytes(bytes.data, bytes.size);
    buffer_free(&bytes);
    free(path);
    return hash;
}

void stored_job_write_file(const char *folder, const char *name, const char *text)
{
    char *path = memory_format("%s/%s", folder, name);
    struct error error;
    test_require(file_replace(path, text, strlen(text), &error), &error);
    free(path);
}

void stored_job_run_sql(const char *folder, const char *sql)
{
    char *path = memory_format("%s/job.db", folder);
    sqlite3 *connection = NULL;
    sqlite3_open(path, &connection);
    assert_int_equal(sqlite3_exec(connection, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(connection);
    free(path);
}
