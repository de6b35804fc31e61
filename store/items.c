#include "store/items.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "job/row.h"
#include "proto/framing.h"

/* The row's checksum covers the columns beside it. */
static uint64_t seed_of(uint64_t line, struct hash hash)
{
    return line ^ hash_checksum(&hash, sizeof hash, 0);
}

bool items_put_row(struct database *database, const Sheaf__Row *row, struct error *error)
{
    struct hash hash = row_hash(row);
    struct buffer record = {0};
    framing_append(&record, &row->base);

    struct query query = query_start(database, "REPLACE INTO rows VALUES (?, ?, ?, ?)");
    query_bind_number(&query, row->index);
    query_bind_number(&query, row->line);
    query_bind_bytes(&query, &hash, sizeof hash);
    query_bind_record(&query, &record, seed_of(row->line, hash));
    bool ok = query_execute(&query, error);
    buffer_free(&record);
    return ok;
}

static bool is_intact(const struct database *database, const Sheaf__Row *row, uint64_t index,
                      struct hash hash)
{
    return row != NULL && row->index == index && row->id != NULL &&
           (database_has_checksums(database) || hash_equal(row_hash(row), hash));
}

Sheaf__Row *items_get_row(struct database *database, uint64_t index, struct error *error)
{
    Sheaf__Row *row = NULL;
    struct query query = query_start(database, "SELECT hash, record, line FROM rows WHERE row = ?");
    query_bind_number(&query, index);
    if (query_require(&query)) {
        struct hash hash = {0};
        query_bytes(&query, 0, &hash, sizeof hash);
        uint64_t seed = seed_of(query_number(&query, 2), hash);
        row = query_message(&query, 1, seed, &sheaf__row__descriptor);
        query_expect(&query, is_intact(database, row, index, hash));
    }

    if (!query_end(&query, error)) {
        sheaf__row__free_unpacked(row, NULL);
        return NULL;
    }
    return row;
}

bool items_get_row_summary(struct database *database, uint64_t index, struct row_summary *out,
                           struct error *error)
{
    struct query query = query_start(database, "SELECT line, hash FROM rows WHERE row = ?");
    query_bind_number(&query, index);
    if (query_require(&query)) {
        out->line = query_number(&query, 0);
        query_bytes(&query, 1, &out->hash, sizeof out->hash);
    }
    return query_end(&query, error);
}

void item_runs_add(struct item_runs *list, struct item_run run)
{
    struct item_run *last = list->count > 0 ? &list->runs[list->count - 1] : NULL;
    if (last != NULL && last->point_id == run.point_id &&
        last->first_sample + last->item_count * last->samples_per_item == run.first_sample) {
        last->item_count += run.item_count;
        return;
    }

    list->runs = memory_grow(list->runs, &list->capacity, list->count + 1, sizeof run);
    list->runs[list->count++] = run;
}

bool items_put_layout(struct database *database, const struct item_runs *list, size_t first,
                      struct item_layout *out, struct error *error)
{
    const struct item_run *runs = list->runs + first;
    size_t run_count = size_min(list->count - first, SPAN_MAX_RUNS);
    *out = (struct item_layout){0};
    for (size_t i = 0; i < run_count; i++) {
        out->item_count += runs[i].item_count;
    }

    struct query query = query_start(database, "SELECT layout FROM layouts WHERE runs = ?");
    query_bind_bytes(&query, runs, run_count * sizeof *runs);
    if (!query_next(&query)) {
        if (!query_end(&query, error)) {
            return false;
        }
        query = query_start(database, "INSERT INTO layouts (runs) VALUES (?) RETURNING layout");
        query_bind_bytes(&query, runs, run_count * sizeof *runs);
        if (!query_require(&query)) {
            return query_end(&query, error);
        }
    }
    out->id = query_number(&query, 0);
    return query_end(&query, error);
}

bool items_append(struct database *database, uint64_t index, struct item_layout layout,
                  struct progress *progress, struct error *error)
{
    struct query query = query_start(database, "INSERT INTO spans VALUES (?, ?, ?, ?)");
    query_bind_number(&query, progress->item_count);
    query_bind_number(&query, layout.item_count);
    query_bind_number(&query, index);
    query_bind_number(&query, layout.id);
    progress->item_count += layout.item_count;
    return query_execute(&query, error);
}

bool items_retire(struct database *database, uint64_t index, struct progress *progress,
                  struct error *error)
{
    struct query query = query_start(
        database, "DELETE FROM spans WHERE row = ? RETURNING first_item, first_item + item_count");
    query_bind_number(&query, index);
    while (query_next(&query)) {
        struct range span = {query_number(&query, 0), query_number(&query, 1)};
        range_set_add(&progress->finished, span);
    }
    return query_end(&query, error);
}

bool items_hash_numbering(struct database *database, struct hash *hash, struct error *error)
{
    struct query query = query_start(database, "SELECT runs, layout FROM layouts ORDER BY layout");
    while (query_next(&query)) {
        const void *runs = sqlite3_column_blob(query.statement, 0);
        *hash = hash_chain(*hash, runs, (size_t)sqlite3_column_bytes(query.statement, 0));
        *hash = hash_chain_number(*hash, query_number(&query, 1));
    }
    if (!query_end(&query, error)) {
        return false;
    }

    query = query_start(
        database, "SELECT first_item, row, layout, item_count FROM spans ORDER BY first_item");
    while (query_next(&query)) {
        uint64_t span[] = {query_number(&query, 0), query_number(&query, 1),
                           query_number(&query, 2), query_number(&query, 3)};
        *hash = hash_chain(*hash, span, sizeof span);
    }
    return query_end(&query, error);
}

bool items_check_progress(struct database *database, const struct progress *progress,
                          uint64_t *numbering, struct error *error)
{
    struct hash hash = {0};
    if (!items_hash_numbering(database, &hash, error)) {
        return false;
    }

    *numbering = hash.low;
    bool is_same = !database_has_checksums(database) || hash.low == progress->numbering;
    return (is_same && progress_is_sound(progress)) || database_fail_damaged(database, error);
}

static bool load_span(struct database *database, struct item_cursor *cursor, uint64_t number,
                      struct error *error)
{
    struct range span = {0};
    uint64_t index = 0;
    cursor->span = span;

    struct query query =
        query_start(database, "SELECT first_item, first_item + item_count, row, runs"
                              " FROM spans CROSS JOIN layouts USING (layout)"
                              " WHERE first_item <= ? ORDER BY first_item DESC LIMIT 1");
    query_bind_number(&query, number);
    if (query_require(&query)) {
        span = (struct range){query_number(&query, 0), query_number(&query, 1)};
        index = query_number(&query, 2);
        cursor->run_count = (size_t)sqlite3_column_bytes(query.statement, 3) / sizeof *cursor->runs;
        cursor->runs = memory_grow(cursor->runs, &cursor->run_capacity, cursor->run_count + 1,
                                   sizeof *cursor->runs);
        query_bytes(&query, 3, cursor->runs, cursor->run_count * sizeof *cursor->runs);
    }
    if (!query_end(&query, error)) {
        return false;
    }

    sheaf__row__free_unpacked(cursor->row, NULL);
    cursor->row = items_get_row(database, index, error);
    if (cursor->row == NULL) {
        return false;
    }
    cursor->span = span;
    return true;
}

bool items_find(struct database *database, struct item_cursor *cursor, uint64_t number,
                struct stored_item *out, struct error *error)
{
    bool is_loaded = number >= cursor->span.begin && number < cursor->span.end;
    if (!is_loaded && !load_span(database, cursor, number, error)) {
        return false;
    }

    uint64_t offset = number - cursor->span.begin;
    for (size_t i = 0; i < cursor->run_count; i++) {
        const struct item_run *run = &cursor->runs[i];
        if (offset < run->item_count) {
            *out = (struct stored_item){
                .number = number,
                .row = cursor->row,
                .point_id = run->point_id,
                .first_sample = run->first_sample + (uint32_t)offset * run->samples_per_item,
                .sample_count = run->samples_per_item,
            };
            return true;
        }
        offset -= run->item_count;
    }

    database_fail_damaged(database, error);
    return false;
}

/* Advances `*number` from a span's first item to the one with that sample; false if none has it. */
static bool find_in_layout(const struct query *query, int column, uint32_t point_id,
                           uint32_t first_sample, uint64_t *number)
{
    const char *runs = sqlite3_column_blob(query->statement, column);
    size_t run_count =
        (size_t)sqlite3_column_bytes(query->statement, column) / sizeof(struct item_run);

    for (size_t i = 0; i < run_count; i++) {
        struct item_run run;
        memcpy(&run, runs + i * sizeof run, sizeof run);

        uint32_t offset = (first_sample - run.first_sample) / size_max(run.samples_per_item, 1);
        if (run.point_id == point_id && first_sample >= run.first_sample &&
            offset < run.item_count) {
            *number += offset;
            return true;
        }
        *number += run.item_count;
    }
    return false;
}

bool items_find_number(struct database *database, uint64_t index, uint32_t point_id,
                       uint32_t first_sample, uint64_t *out, struct error *error)
{
    struct query query =
        query_start(database, "SELECT first_item, runs FROM spans CROSS JOIN layouts USING (layout)"
                              " WHERE row = ?");
    query_bind_number(&query, index);

    bool is_found = false;
    while (!is_found && query_next(&query)) {
        *out = query_number(&query, 0);
        is_found = find_in_layout(&query, 1, point_id, first_sample, out);
    }
    return query_end(&query, error) &&
           (is_found ||
            error_set(error, ERROR_BAD_INPUT,
                      "the job has no sample %" PRIu32 " of row %" PRIu64 " at point %" PRIu32,
                      first_sample, index, point_id));
}

void item_cursor_clear(struct item_cursor *cursor)
{
    sheaf__row__free_unpacked(cursor->row, NULL);
    free(cursor->runs);
    *cursor = (struct item_cursor){0};
}
