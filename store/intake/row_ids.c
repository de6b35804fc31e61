#include "store/intake/row_ids.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "job/row.h"

bool row_ids_begin(struct database *database, struct error *error)
{
    return database_run(
        database,
        "CREATE TEMP TABLE ids (id BLOB PRIMARY KEY, line INTEGER, file BLOB) WITHOUT ROWID",
        error);
}

bool row_ids_end(struct database *database, struct error *error)
{
    return database_run(database, "DROP TABLE temp.ids", error);
}

/* The query is at the id's first use. */
static char *describe_repeat(const Sheaf__Row *row, struct query *query)
{
    struct buffer message = {0};
    buffer_append_format(&message, "%s: the id ", row_place_of(row).text);
    json_append_string(&message, row->id, strlen(row->id));
    buffer_append_format(&message, " is already used on line %" PRIu64, query_number(query, 0));

    size_t file_bytes = query_number(query, 1);
    if (file_bytes > 0) {
        buffer_append_string(&message, " of ");
        query_bytes(query, 2, buffer_extend(&message, file_bytes), file_bytes);
    }
    return buffer_take(&message);
}

bool row_ids_claim(struct database *database, const Sheaf__Row *row, char **fault,
                   struct error *error)
{
    /* A row too broken to give its id must not make a good one fail. */
    if (row->error != NULL && row_has_default_id(row)) {
        return true;
    }

    struct query query =
        query_start(database, "SELECT line, length(file), file FROM temp.ids WHERE id = ?");
    query_bind_bytes(&query, row->id, strlen(row->id));
    if (query_next(&query)) {
        *fault = row->error == NULL ? describe_repeat(row, &query) : NULL;
        return query_end(&query, error);
    }
    if (!query_end(&query, error)) {
        return false;
    }

    const char *file = row->file == NULL ? "" : row->file;
    query = query_start(database, "INSERT INTO temp.ids VALUES (?, ?, ?)");
    query_bind_bytes(&query, row->id, strlen(row->id));
    query_bind_number(&query, row->line);
    query_bind_bytes(&query, file, strlen(file));
    return query_execute(&query, error);
}
