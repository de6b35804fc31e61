#include "store/cut_count.h"

#include "store/items.h"
#include "store/results.h"

/* A failed result has tokens only if it is incomplete. One that scores its prompt has none. */
static bool has_unfinished_output(const Sheaf__Result *result)
{
    return result->finish_reason != SHEAF__RESULT__FINISH_REASON__FINISH_STOP &&
           result->n_token_ids > 0;
}

bool cut_count_includes(const Sheaf__Row *row, const Sheaf__Result *result)
{
    return has_unfinished_output(result) && row->continuation == NULL;
}

bool cut_count_includes_stored(struct database *database, const Sheaf__Result *result, bool *out,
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
    *out = cut_count_includes(row, result);
    sheaf__row__free_unpacked(row, NULL);
    return true;
}

static bool count_results(struct database *database, struct totals *totals, struct error *error)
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
        ok = cut_count_includes_stored(database, result, &is_cut, error);
        totals->cut += is_cut;
        sheaf__result__free_unpacked(result, NULL);
    }
    return query_end(&query, error) && ok;
}

static bool has_table(struct database *database, bool *out, struct error *error)
{
    struct query query =
        query_start(database, "SELECT 1 FROM sqlite_master WHERE name = 'cut_count'");
    *out = query_next(&query);
    return query_end(&query, error);
}

static uint64_t checksum_of(const struct totals *totals)
{
    return hash_checksum(&totals->digest, sizeof totals->digest, totals->cut);
}

static bool read_saved(struct database *database, struct totals *totals, bool *is_saved,
                       struct error *error)
{
    struct query query = query_start(database, "SELECT cut, checksum FROM cut_count");
    bool has_row = query_next(&query);
    totals->cut = has_row ? query_number(&query, 0) : 0;
    *is_saved = has_row && query_number(&query, 1) == checksum_of(totals);
    return query_end(&query, error);
}

bool cut_count_load(struct database *database, struct totals *totals, bool *is_saved,
                    struct error *error)
{
    bool is_found = false;
    if (!has_table(database, &is_found, error) ||
        (is_found && !read_saved(database, totals, &is_found, error))) {
        return false;
    }
    if (is_saved != NULL) {
        *is_saved = is_found;
    }
    return is_found || is_saved != NULL || count_results(database, totals, error);
}

bool cut_count_save(struct database *database, const struct totals *totals, struct error *error)
{
    if (!database_run(database,
                      "CREATE TABLE IF NOT EXISTS cut_count"
                      " (only INTEGER PRIMARY KEY, checksum INTEGER, cut INTEGER)",
                      error)) {
        return false;
    }

    struct query query = query_start(database, "REPLACE INTO cut_count VALUES (0, ?, ?)");
    query_bind_number(&query, checksum_of(totals));
    query_bind_number(&query, totals->cut);
    return query_execute(&query, error);
}
