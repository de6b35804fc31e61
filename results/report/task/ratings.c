#include "results/report/task/ratings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "store/database.h"

enum {
    MOST_NAMED = 3
};

struct ratings {
    struct database *database;
};

struct ratings *ratings_create(struct error *error)
{
    static const char table[] =
        "BEGIN; CREATE TABLE ratings (id, point, sample, rating, line, is_confirmed,"
        "  PRIMARY KEY (id, point, sample)) WITHOUT ROWID";

    struct ratings *ratings = memory_allocate(1, sizeof *ratings);
    ratings->database = database_open_scratch(error);
    if (ratings->database == NULL || !database_run(ratings->database, table, error)) {
        ratings_free(ratings);
        return NULL;
    }
    return ratings;
}

void ratings_free(struct ratings *ratings)
{
    if (ratings != NULL) {
        database_close(ratings->database);
        free(ratings);
    }
}

static struct query start_for(struct ratings *ratings, const char *sql, struct rated result)
{
    const char *id = result.id == NULL ? "" : result.id;
    struct query query = query_start(ratings->database, sql);
    query_bind_bytes(&query, id, strlen(id));
    query_bind_number(&query, result.point_id);
    query_bind_number(&query, result.sample);
    return query;
}

bool ratings_find(struct ratings *ratings, struct rated result, struct rating *out,
                  struct error *error)
{
    *out = (struct rating){.value = NAN};
    struct query query = start_for(
        ratings, "SELECT rating FROM ratings WHERE id = ? AND point = ? AND sample = ?", result);
    if (query_next(&query)) {
        query_bytes(&query, 0, out, sizeof *out);
    }
    return query_end(&query, error);
}

bool ratings_add(struct ratings *ratings, struct rated result, struct rating rating,
                 struct error *error)
{
    struct rating earlier;
    if (!ratings_find(ratings, result, &earlier, error)) {
        return false;
    }
    if (earlier.line > 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "line %" PRIu64 " has the same id, point and sample", earlier.line);
    }

    struct query query =
        start_for(ratings, "INSERT INTO ratings VALUES (?, ?, ?, ?, ?, 0)", result);
    query_bind_bytes(&query, &rating, sizeof rating);
    query_bind_number(&query, rating.line);
    return query_execute(&query, error);
}

bool ratings_confirm(struct ratings *ratings, struct rated result, struct error *error)
{
    struct query query = start_for(
        ratings, "UPDATE ratings SET is_confirmed = 1 WHERE id = ? AND point = ? AND sample = ?",
        result);
    return query_execute(&query, error);
}

bool ratings_check_confirmed(struct ratings *ratings, struct error *error)
{
    struct query query =
        query_start(ratings->database,
                    "SELECT id, sample, line FROM ratings WHERE NOT is_confirmed ORDER BY line");

    struct buffer names = {0};
    uint64_t count = 0;
    while (query_next(&query)) {
        if (count++ < MOST_NAMED) {
            buffer_append_format(&names, "%sid \"%.100s\", sample %" PRIu64 " (line %" PRIu64 ")",
                                 count > 1 ? "; " : "", sqlite3_column_text(query.statement, 0),
                                 query_number(&query, 1), query_number(&query, 2));
        }
    }

    bool ok = query_end(&query, error);
    if (ok && count > 0) {
        ok = error_set(error, ERROR_BAD_INPUT,
                       "the job has no result for %" PRIu64 " of the scores: %s%s", count,
                       names.data, count > MOST_NAMED ? "; ..." : "");
    }
    buffer_free(&names);
    return ok;
}

json_t *ratings_number_points(const Sheaf__JobHeader *header, uint32_t first)
{
    json_t *numbers = json_object();
    for (size_t i = 0; i < header->n_points; i++) {
        json_object_set_new(numbers, header->points[i]->name, json_integer(first + (json_int_t)i));
    }
    return numbers;
}
