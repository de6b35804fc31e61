#include "results/report/jobs/row_pairs.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "job/update/inputs.h"
#include "proto/framing.h"
#include "results/report/references.h"
#include "store/database.h"

enum {
    MOST_NAMED_ROWS = 100
};

struct row_pairs {
    struct database *database;
    uint64_t job_count;
    uint32_t point_count;
    struct buffer record;

    bool is_reading;
    struct query reading;
    Sheaf__Result *result;
    Sheaf__Row *row;
};

/* `reference`, `prompt` and `fields` are hashes. Only the first job's rows have a record. */
static const char tables[] =
    "BEGIN;"
    "CREATE TABLE rows (job, row, id, reference, prompt, fields, record, PRIMARY KEY (job, row));"
    "CREATE TABLE results (job, row, has_failed, tokens, record)";

/* A row that repeats an id has failed. It is paired with the same repetition in the other jobs.
 *
 * Ids that are row numbers pair the wrong rows when a file is reordered or gains a line. That shows
 * as a prompt, or as fields, that differ under one id and are found under another. */
static const char groups[] =
    "CREATE INDEX results_by_row ON results (job, row);"
    "CREATE TABLE members AS SELECT job, row, id, reference, prompt, fields,"
    "  row_number() OVER (PARTITION BY job, id ORDER BY row) AS turn FROM rows;"
    "CREATE INDEX members_by_id ON members (id, turn, job);"
    "CREATE INDEX members_by_prompt ON members (job, prompt);"
    "CREATE INDEX members_by_fields ON members (job, fields);"
    "CREATE TABLE groups (id, turn, row, remark);"
    "CREATE INDEX groups_by_remark ON groups (remark, row)";

static const char remark_on_groups[] =
    "INSERT INTO groups SELECT id, turn, coalesce(min(row) FILTER (WHERE job = 0), min(row)), CASE"
    "  WHEN count(*) < ? THEN ?"
    "  WHEN min(reference) <> max(reference) THEN ?"
    "  WHEN EXISTS (SELECT 1 FROM members AS a JOIN members AS b USING (id, turn)"
    "    WHERE a.id = own.id AND a.turn = own.turn AND a.prompt <> b.prompt AND ("
    "      EXISTS (SELECT 1 FROM members WHERE job = b.job AND prompt = a.prompt) OR"
    "      a.fields <> b.fields AND"
    "      EXISTS (SELECT 1 FROM members WHERE job = b.job AND fields = a.fields))) THEN ?"
    "  WHEN min(prompt) <> max(prompt) THEN ?"
    "  ELSE ? END "
    "FROM members AS own GROUP BY id, turn";

static const char keep_paired[] = "INSERT INTO paired SELECT groups.row, job, members.row"
                                  "  FROM groups JOIN members USING (id, turn) WHERE remark >= ?";

/* CROSS JOIN fixes the order of the loops, so that no sort is needed. */
static const char read_paired[] =
    "SELECT first_row, results.record FROM paired CROSS JOIN results USING (job, row)"
    "  ORDER BY first_row, paired.job, results.rowid";

struct row_pairs *row_pairs_create(struct error *error)
{
    struct row_pairs *pairs = memory_allocate(1, sizeof *pairs);
    pairs->database = database_open_scratch(error);
    if (pairs->database == NULL || !database_run(pairs->database, tables, error)) {
        row_pairs_free(pairs);
        return NULL;
    }
    return pairs;
}

void row_pairs_free(struct row_pairs *pairs)
{
    if (pairs == NULL) {
        return;
    }

    row_pairs_rewind(pairs);
    buffer_free(&pairs->record);
    database_close(pairs->database);
    free(pairs);
}

/* Their order does not count. */
static uint64_t hash_references(const struct references *references)
{
    struct hash sum = {0};
    for (size_t i = 0; i < references->count; i++) {
        sum = hash_add(sum, hash_bytes(references->texts[i].bytes, references->texts[i].size));
    }
    return sum.low;
}

static void bind_message(struct row_pairs *pairs, struct query *query,
                         const ProtobufCMessage *message)
{
    buffer_truncate(&pairs->record, 0);
    if (message != NULL) {
        framing_append(&pairs->record, message);
    }
    query_bind_record(query, &pairs->record, 0);
}

static bool add_row(struct row_pairs *pairs, const Sheaf__Row *row, struct references *references,
                    struct error *error)
{
    const char *id = row->id == NULL ? "" : row->id;
    const char *fields = row->meta_json == NULL ? "" : row->meta_json;
    references_read(row, references);

    struct query query =
        query_start(pairs->database, "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?)");
    query_bind_number(&query, pairs->job_count);
    query_bind_number(&query, row->index);
    query_bind_bytes(&query, id, strlen(id));
    query_bind_number(&query, hash_references(references));
    query_bind_number(&query, inputs_hash_row(row).low);
    query_bind_number(&query, hash_bytes(fields, strlen(fields)).low);
    bind_message(pairs, &query, pairs->job_count == 0 ? &row->base : NULL);
    return query_execute(&query, error);
}

static bool add_result(struct row_pairs *pairs, const Sheaf__Result *result, struct error *error)
{
    Sheaf__Result kept = *result;
    kept.has_point_id = true;
    kept.point_id += pairs->point_count;

    /* No measure reads these, and they may be most of a result. */
    kept.n_top_logprobs = 0;
    kept.n_prompt_top_logprobs = 0;

    struct query query = query_start(pairs->database, "INSERT INTO results VALUES (?, ?, ?, ?, ?)");
    query_bind_number(&query, pairs->job_count);
    query_bind_number(&query, result->index);
    query_bind_number(&query, result->error != NULL);
    query_bind_number(&query, result->completion_tokens);
    bind_message(pairs, &query, &kept.base);
    return query_execute(&query, error);
}

bool row_pairs_add_job(struct row_pairs *pairs, struct reader *reader, struct error *error)
{
    struct references references;
    references_init(&references, reader_header(reader));

    const Sheaf__Result *result = NULL;
    bool ok = reader_next(reader, &result, error);
    while (ok && result != NULL) {
        uint64_t index = result->index;
        ok = add_row(pairs, reader_row(reader), &references, error);
        while (ok && result != NULL && result->index == index) {
            ok = add_result(pairs, result, error) && reader_next(reader, &result, error);
        }
    }

    references_free(&references);
    pairs->job_count++;
    pairs->point_count += (uint32_t)reader_header(reader)->n_points;
    return ok;
}

static bool make_groups(struct row_pairs *pairs, struct error *error)
{
    if (!database_run(pairs->database, groups, error)) {
        return false;
    }

    struct query query = query_start(pairs->database, remark_on_groups);
    query_bind_number(&query, pairs->job_count);
    for (uint64_t remark = 0; remark <= ROW_REMARK_COUNT; remark++) {
        query_bind_number(&query, remark);
    }
    return query_execute(&query, error);
}

static bool list_rows(struct row_pairs *pairs, enum row_remark remark, struct remarked_rows *out,
                      struct error *error)
{
    struct query query =
        query_start(pairs->database, "SELECT id FROM groups WHERE remark = ? ORDER BY row");
    query_bind_number(&query, remark);
    while (query_next(&query)) {
        if (out->count++ < MOST_NAMED_ROWS) {
            const char *id = (const char *)sqlite3_column_text(query.statement, 0);
            json_array_append_new(out->ids, json_string(id == NULL ? "" : id));
        }
    }
    return query_end(&query, error);
}

static bool make_pairs(struct row_pairs *pairs, struct error *error)
{
    if (!database_run(pairs->database,
                      "CREATE TABLE paired (first_row, job, row, PRIMARY KEY (first_row, job))"
                      "  WITHOUT ROWID",
                      error)) {
        return false;
    }

    struct query query = query_start(pairs->database, keep_paired);
    query_bind_number(&query, ROW_OTHER_PROMPT);
    return query_execute(&query, error);
}

bool row_pairs_decide(struct row_pairs *pairs, struct comparison *comparison, Sheaf__Totals *totals,
                      struct error *error)
{
    bool ok = make_groups(pairs, error) && make_pairs(pairs, error);
    for (enum row_remark remark = 0; ok && remark < ROW_REMARK_COUNT; remark++) {
        ok = list_rows(pairs, remark, &comparison->remarks[remark], error);
    }
    if (!ok) {
        return false;
    }

    struct query query = query_start(
        pairs->database, "SELECT count(DISTINCT first_row), count(*), sum(has_failed), sum(tokens)"
                         "  FROM paired CROSS JOIN results USING (job, row)");
    if (query_require(&query)) {
        comparison->paired_rows = query_number(&query, 0);
        totals->total += query_number(&query, 1);
        totals->done += query_number(&query, 1);
        totals->failed += query_number(&query, 2);
        totals->completion_tokens += query_number(&query, 3);
    }
    return query_end(&query, error);
}

static bool read_row(struct row_pairs *pairs, uint64_t index, struct error *error)
{
    sheaf__row__free_unpacked(pairs->row, NULL);
    struct query query =
        query_start(pairs->database, "SELECT record FROM rows WHERE job = 0 AND row = ?");
    query_bind_number(&query, index);
    pairs->row =
        query_require(&query) ? query_message(&query, 0, 0, &sheaf__row__descriptor) : NULL;
    return query_end(&query, error);
}

bool row_pairs_next(struct row_pairs *pairs, Sheaf__Result **result, struct error *error)
{
    struct query *query = &pairs->reading;
    if (!pairs->is_reading) {
        *query = query_start(pairs->database, read_paired);
    }

    sheaf__result__free_unpacked(pairs->result, NULL);
    pairs->result =
        query_next(query) ? query_message(query, 1, 0, &sheaf__result__descriptor) : NULL;
    *result = pairs->result;
    pairs->is_reading = *result != NULL;
    if (*result == NULL) {
        return query_end(query, error);
    }

    uint64_t index = query_number(query, 0);
    (*result)->index = index;
    return (pairs->row != NULL && pairs->row->index == index) || read_row(pairs, index, error);
}

const Sheaf__Row *row_pairs_row(const struct row_pairs *pairs)
{
    return pairs->row;
}

void row_pairs_rewind(struct row_pairs *pairs)
{
    if (pairs->is_reading) {
        struct error ignored;
        query_end(&pairs->reading, &ignored);
    }
    sheaf__result__free_unpacked(pairs->result, NULL);
    sheaf__row__free_unpacked(pairs->row, NULL);
    pairs->is_reading = false;
    pairs->result = NULL;
    pairs->row = NULL;
}
