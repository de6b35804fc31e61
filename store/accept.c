/* Taking results from workers: which are wanted, and whether they are what they claim to be. */
#include "store/accept.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "job/row.h"
#include "store/internal.h"
#include "store/store.h"

static bool is_text(const char *text)
{
    return text == NULL || utf8_is_valid(text, strlen(text));
}

static bool has_valid_finish_reason(const Sheaf__Result *result)
{
    if (!result->has_finish_reason) {
        return false;
    }
    if (result->error == NULL) {
        return result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_STOP ||
               result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_LENGTH;
    }
    return result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_ERROR &&
           result->error->code != NULL && result->error->message != NULL;
}

/* What is wrong with the result, or NULL. */
static const char *find_flaw(const struct stored_item *item, uint32_t sample,
                             const Sheaf__Result *result)
{
    if (result->index != item->row->index || result->point_id != item->point_id ||
        result->sample != sample) {
        return "is of another row, point or sample";
    }
    if (!has_valid_finish_reason(result)) {
        return "has no proper finish reason";
    }
    if (!results_logprobs_line_up(result)) {
        return "has log-probabilities that do not match its tokens";
    }
    if ((result->error != NULL && !is_text(result->error->code)) ||
        (result->provenance != NULL && !is_text(result->provenance->worker))) {
        return "has a name that is not UTF-8";
    }
    return NULL;
}

bool accept_check_results(const struct stored_item *item, Sheaf__Result *const *results,
                          size_t count, struct error *error)
{
    if (count != item->sample_count) {
        return error_set(error, ERROR_BAD_INPUT,
                         "item %" PRIu64 " has %" PRIu32 " results, not %zu", item->number,
                         item->sample_count, count);
    }

    for (uint32_t i = 0; i < item->sample_count; i++) {
        const char *flaw = find_flaw(item, item->first_sample + i, results[i]);
        if (flaw != NULL) {
            return error_set(error, ERROR_BAD_INPUT, "a result for item %" PRIu64 " %s",
                             item->number, flaw);
        }
    }
    return true;
}

/* Finds the item, and says STORE_ADDED, if the store has a use for this outcome of it. */
static enum store_verdict find_wanted(struct store *store, uint64_t number, bool is_failure,
                                      struct stored_item *out, struct error *error)
{
    if (number >= store->progress.item_count) {
        error_set(error, ERROR_BAD_INPUT, "the job has no item %" PRIu64, number);
        return STORE_REJECTED;
    }

    bool mends = !is_failure && range_set_contains(&store->failed, number);
    if (range_set_contains(&store->answered, number) && !mends) {
        return STORE_DUPLICATE;
    }
    return store_find_item(store, number, out, error) ? STORE_ADDED : STORE_FAILED;
}

static void stage(struct store *store, const struct stored_item *item, Sheaf__Result result)
{
    result.has_index = result.has_point_id = result.has_sample = true;

    /* A long message may have been cut inside a character. */
    struct buffer message = {0};
    Sheaf__Error cause = SHEAF__ERROR__INIT;
    if (result.error != NULL) {
        utf8_append_repaired(&message, result.error->message, strlen(result.error->message));
        cause.code = result.error->code;
        cause.message = message.data;
        result.error = &cause;
    }

    result_batch_add(&store->pending, store->expander, item->row, item->number, &result);
    buffer_free(&message);
}

static void mark_answered(struct store *store, uint64_t number, bool is_failure)
{
    struct range range = {number, number + 1};
    range_set_add(&store->answered, range);
    if (is_failure) {
        range_set_add(&store->failed, range);
    } else {
        range_set_remove(&store->failed, range);
    }
}

enum store_verdict store_add(struct store *store, uint64_t item, Sheaf__Result *const *results,
                             size_t result_count, struct error *error)
{
    bool is_failure = false;
    for (size_t i = 0; i < result_count; i++) {
        is_failure |= results[i]->error != NULL;
    }

    struct stored_item found;
    enum store_verdict verdict = find_wanted(store, item, is_failure, &found, error);
    if (verdict != STORE_ADDED) {
        return verdict;
    }
    if (!accept_check_results(&found, results, result_count, error)) {
        return STORE_REJECTED;
    }

    for (size_t i = 0; i < result_count; i++) {
        stage(store, &found, *results[i]);
    }
    mark_answered(store, item, is_failure);
    return STORE_ADDED;
}

enum store_verdict store_add_copy(struct store *store, Sheaf__Result *const *results,
                                  size_t result_count, struct error *error)
{
    if (result_count == 0) {
        error_set(error, ERROR_BAD_INPUT, "an item has no results");
        return STORE_REJECTED;
    }

    const Sheaf__Result *first = results[0];
    uint64_t item = 0;
    if (!items_find_number(store->database, first->index, first->point_id, first->sample, &item,
                           error)) {
        return error->code == ERROR_BAD_INPUT ? STORE_REJECTED : STORE_FAILED;
    }
    return store_add(store, item, results, result_count, error);
}

enum store_verdict store_add_failure(struct store *store, uint64_t item, const struct error *cause,
                                     const Sheaf__Provenance *provenance, struct error *error)
{
    struct stored_item found;
    enum store_verdict verdict = find_wanted(store, item, true, &found, error);
    if (verdict != STORE_ADDED) {
        return verdict;
    }

    Sheaf__Error message = SHEAF__ERROR__INIT;
    message.code = (char *)error_code_name(cause->code);
    message.message = memory_format("%s: %s", row_place_of(found.row).text, cause->message);

    for (uint32_t i = 0; i < found.sample_count; i++) {
        Sheaf__Result result =
            results_failure(found.row->index, found.point_id, found.first_sample + i, &message);
        result.provenance = (Sheaf__Provenance *)provenance;
        stage(store, &found, result);
    }
    mark_answered(store, item, true);

    free(message.message);
    return STORE_ADDED;
}
