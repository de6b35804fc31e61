#include "store/results.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "store/digest.h"
#include "store/items.h"

struct staged_result {
    uint64_t item;
    uint64_t index;
    uint32_t point_id;
    uint32_t sample;
    uint32_t prompt_tokens;
    uint32_t completion_tokens;
    bool failed;
    bool is_cut;
    bool begins_item;
    struct hash hash;
    size_t record_offset;
    size_t record_bytes;
};

/* A failed result has tokens only if it is incomplete. One that scores its prompt has none. */
static bool has_unfinished_output(const Sheaf__Result *result)
{
    return result->finish_reason != SHEAF__RESULT__FINISH_REASON__FINISH_STOP &&
           result->n_token_ids > 0;
}

bool results_is_cut(const Sheaf__Row *row, const Sheaf__Result *result)
{
    return has_unfinished_output(result) && row->continuation == NULL;
}

static bool is_stored_cut(struct database *database, const Sheaf__Result *result, bool *out,
                          struct error *error)
{
    *out = false;
    if (!has_unfinished_output(result)) {
        return true;
    }

    Sheaf__Row *row = items_get_row(database, result->index, error);
    if (row == NULL) {
        return false;
    }
    *out = results_is_cut(row, result);
    sheaf__row__free_unpacked(row, NULL);
    return true;
}

void result_batch_add(struct result_batch *batch, struct result_expander *expander,
                      const Sheaf__Row *row, uint64_t item, const Sheaf__Result *result)
{
    Sheaf__Result bare = result_expander_strip(result);
    Sheaf__Result whole = result_expander_expand(expander, row, &bare);
    size_t offset = batch->records.size;
    framing_append(&batch->records, &bare.base);

    batch->results =
        memory_grow(batch->results, &batch->capacity, batch->count + 1, sizeof *batch->results);
    const struct staged_result *last = batch->count == 0 ? NULL : &batch->results[batch->count - 1];
    batch->results[batch->count++] = (struct staged_result){
        .item = item,
        .index = row->index,
        .point_id = result->point_id,
        .sample = result->sample,
        .prompt_tokens = result->has_prompt_tokens ? result->prompt_tokens : 0,
        .completion_tokens = result->has_completion_tokens ? result->completion_tokens : 0,
        .failed = result->error != NULL,
        .is_cut = results_is_cut(row, result),
        .begins_item = last == NULL || last->item != item || last->sample >= result->sample,
        .hash = digest_result(&whole, &batch->scratch),
        .record_offset = offset,
        .record_bytes = batch->records.size - offset,
    };
}

size_t result_batch_bytes(const struct result_batch *batch)
{
    return batch->records.size + batch->count * sizeof *batch->results;
}

void result_batch_clear(struct result_batch *batch)
{
    batch->count = 0;
    buffer_truncate(&batch->records, 0);
}

void result_batch_free(struct result_batch *batch)
{
    free(batch->results);
    buffer_free(&batch->records);
    buffer_free(&batch->scratch);
    *batch = (struct result_batch){0};
}

Sheaf__Result results_failure(uint64_t index, uint32_t point_id, uint32_t sample,
                              Sheaf__Error *cause)
{
    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_index = result.has_point_id = result.has_sample = result.has_finish_reason = true;
    result.index = index;
    result.point_id = point_id;
    result.sample = sample;
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_ERROR;
    result.error = cause;
    return result;
}

static bool has_one_per_token(const Sheaf__Result *result, size_t count)
{
    return count == 0 || count == result->n_token_ids;
}

static bool has_one_per_prompt_token(const Sheaf__Result *result, size_t count)
{
    return count == 0 || count == result->n_prompt_logprobs;
}

static bool alternatives_line_up(Sheaf__Alternatives *const *tops, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (tops[i]->n_texts != tops[i]->n_ids || tops[i]->n_logprobs != tops[i]->n_ids) {
            return false;
        }
    }
    return true;
}

bool results_logprobs_line_up(const Sheaf__Result *result)
{
    return alternatives_line_up(result->top_logprobs, result->n_top_logprobs) &&
           alternatives_line_up(result->prompt_top_logprobs, result->n_prompt_top_logprobs) &&
           has_one_per_token(result, result->n_token_logprobs) &&
           has_one_per_token(result, result->n_top_logprobs) &&
           has_one_per_prompt_token(result, result->n_prompt_top_logprobs) &&
           has_one_per_prompt_token(result, result->n_scored_prompt_ids);
}

/* A result's checksum covers the columns that its record does not repeat. */
static uint64_t seed_of(uint64_t item, struct hash hash)
{
    return item ^ hash_checksum(&hash, sizeof hash, 0);
}

Sheaf__Result *results_read(struct query *query, struct result_columns *columns)
{
    struct result_columns found = {.item = query_number(query, 4),
                                   .arrival = query_number(query, 7)};
    query_bytes(query, 6, &found.hash, sizeof found.hash);
    if (columns != NULL) {
        *columns = found;
    }

    Sheaf__Result *result =
        query_message(query, 0, seed_of(found.item, found.hash), &sheaf__result__descriptor);
    bool is_sound =
        result != NULL && result->index == query_number(query, 1) &&
        result->point_id == query_number(query, 2) && result->sample == query_number(query, 3) &&
        (result->error != NULL) == query_number(query, 5) && results_logprobs_line_up(result);
    if (!query_expect(query, is_sound)) {
        sheaf__result__free_unpacked(result, NULL);
        return NULL;
    }
    return result;
}

static bool count_cut(struct database *database, struct totals *totals, struct error *error)
{
    totals->cut = 0;
    bool ok = true;

    struct query query = query_start(database, "SELECT " RESULTS_COLUMNS " FROM results");
    while (ok && query_next(&query)) {
        Sheaf__Result *result = results_read(&query, NULL);
        if (result == NULL) {
            break;
        }

        bool is_cut = false;
        ok = is_stored_cut(database, result, &is_cut, error);
        totals->cut += is_cut;
        sheaf__result__free_unpacked(result, NULL);
    }
    return query_end(&query, error) && ok;
}

bool results_load_progress(struct database *database, struct progress *progress,
                           struct error *error)
{
    bool has_cut = false;
    return progress_load(database, progress, &has_cut, error) &&
           (has_cut || count_cut(database, &progress->totals, error));
}

/* Runs a DELETE that returns RESULTS_COLUMNS, and takes what it removes out of `progress`. */
static bool discount(struct query *query, struct progress *progress, struct error *error)
{
    struct totals *totals = &progress->totals;
    bool ok = true;
    while (ok && query_next(query)) {
        struct result_columns columns;
        Sheaf__Result *result = results_read(query, &columns);
        if (result == NULL) {
            break;
        }

        bool is_cut = false;
        ok = is_stored_cut(query->database, result, &is_cut, error);

        totals->done--;
        totals->cut -= is_cut;
        totals->failed -= result->error != NULL;
        totals->prompt_tokens -= result->prompt_tokens;
        totals->completion_tokens -= result->completion_tokens;
        totals->digest = hash_subtract(totals->digest, columns.hash);
        if (columns.item != RESULTS_NO_ITEM) {
            range_set_remove(&progress->finished, (struct range){columns.item, columns.item + 1});
        }
        sheaf__result__free_unpacked(result, NULL);
    }
    return query_end(query, error) && ok;
}

static bool claim_item(struct database *database, const struct staged_result *result,
                       struct progress *progress, struct error *error)
{
    if (range_set_contains(&progress->finished, result->item)) {
        struct query query =
            query_start(database, "DELETE FROM results WHERE row = ? AND point = ? AND sample >= ?"
                                  " AND item = ? RETURNING " RESULTS_COLUMNS);
        query_bind_number(&query, result->index);
        query_bind_number(&query, result->point_id);
        query_bind_number(&query, result->sample);
        query_bind_number(&query, result->item);
        if (!discount(&query, progress, error)) {
            return false;
        }
    }

    range_set_add(&progress->finished, (struct range){result->item, result->item + 1});
    return true;
}

static bool insert(struct database *database, const struct staged_result *result,
                   struct buffer *record, struct totals *totals, struct error *error)
{
    totals->done++;
    totals->failed += result->failed;
    totals->cut += result->is_cut;
    totals->prompt_tokens += result->prompt_tokens;
    totals->completion_tokens += result->completion_tokens;
    totals->digest = hash_add(totals->digest, result->hash);

    struct query query =
        query_start(database, "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)");
    query_bind_number(&query, result->index);
    query_bind_number(&query, result->point_id);
    query_bind_number(&query, result->sample);
    query_bind_number(&query, result->item);
    query_bind_number(&query, result->failed);
    query_bind_bytes(&query, &result->hash, sizeof result->hash);
    query_bind_record(&query, record, seed_of(result->item, result->hash));
    return query_execute(&query, error);
}

bool results_store(struct database *database, const struct result_batch *batch,
                   struct progress *progress, struct error *error)
{
    struct buffer record = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < batch->count; i++) {
        const struct staged_result *result = &batch->results[i];
        buffer_truncate(&record, 0);
        buffer_append(&record, batch->records.data + result->record_offset, result->record_bytes);

        bool claims = result->begins_item && result->item != RESULTS_NO_ITEM;
        ok = (!claims || claim_item(database, result, progress, error)) &&
             insert(database, result, &record, &progress->totals, error);
    }
    buffer_free(&record);
    return ok;
}

bool results_drop_row(struct database *database, uint64_t index, struct progress *progress,
                      struct error *error)
{
    struct query query =
        query_start(database, "DELETE FROM results WHERE row = ? RETURNING " RESULTS_COLUMNS);
    query_bind_number(&query, index);
    return discount(&query, progress, error);
}

bool results_drop_failed(struct database *database, uint64_t index, struct progress *progress,
                         struct error *error)
{
    struct query query =
        query_start(database, "DELETE FROM results WHERE row = ?1 AND item IN"
                              " (SELECT item FROM results WHERE row = ?1 AND failed)"
                              " RETURNING " RESULTS_COLUMNS);
    query_bind_number(&query, index);
    return discount(&query, progress, error);
}

bool results_row_has_failure(struct database *database, uint64_t index, bool *out,
                             struct error *error)
{
    struct query query = query_start(database, "SELECT 1 FROM results WHERE row = ? AND failed");
    query_bind_number(&query, index);
    *out = query_next(&query);
    return query_end(&query, error);
}

bool results_failed_items(struct database *database, struct range_set *out, struct error *error)
{
    struct query query = query_start(
        database, "SELECT item FROM results INDEXED BY failures WHERE failed AND item >= 0");
    while (query_next(&query)) {
        uint64_t item = query_number(&query, 0);
        range_set_add(out, (struct range){item, item + 1});
    }
    return query_end(&query, error);
}

bool results_rehash_row(struct database *database, struct result_expander *expander,
                        const Sheaf__Row *row, struct progress *progress, struct error *error)
{
    struct hash *digest = &progress->totals.digest;
    struct buffer scratch = {0};
    bool ok = true;

    struct query query =
        query_start(database, "SELECT " RESULTS_COLUMNS " FROM results WHERE row = ?");
    query_bind_number(&query, row->index);
    while (ok && query_next(&query)) {
        struct result_columns before;
        Sheaf__Result *bare = results_read(&query, &before);
        if (bare == NULL) {
            break;
        }

        Sheaf__Result whole = result_expander_expand(expander, row, bare);
        struct hash after = digest_result(&whole, &scratch);
        *digest = hash_add(hash_subtract(*digest, before.hash), after);
        buffer_truncate(&scratch, 0);
        framing_append(&scratch, &bare->base);
        sheaf__result__free_unpacked(bare, NULL);

        struct query update =
            query_start(database, "UPDATE results SET hash = ?, record = ? WHERE arrival = ?");
        query_bind_bytes(&update, &after, sizeof after);
        query_bind_record(&update, &scratch, seed_of(before.item, after));
        query_bind_number(&update, before.arrival);
        ok = query_execute(&update, error);
    }

    buffer_free(&scratch);
    return query_end(&query, error) && ok;
}
