#include "daemon/service/excerpt.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "store/database.h"
#include "store/items.h"
#include "store/progress.h"
#include "store/results.h"

struct excerpt {
    struct database *database;
    Sheaf__Reply *reply;
    size_t record_capacity;
    size_t size_bytes;
};

static bool begin(struct excerpt *excerpt, const char *folder, struct error *error)
{
    excerpt->database = database_open_to_read(folder, error);
    return excerpt->database && database_begin(excerpt->database, error);
}

static void add_record(struct excerpt *excerpt, const ProtobufCMessage *message)
{
    struct buffer packed = {0};
    framing_append(&packed, message);
    size_t size = packed.size;

    Sheaf__Reply *reply = excerpt->reply;
    reply->records = memory_grow(reply->records, &excerpt->record_capacity, reply->n_records + 1,
                                 sizeof *reply->records);
    reply->records[reply->n_records++] =
        (ProtobufCBinaryData){size, (uint8_t *)buffer_take(&packed)};
    excerpt->size_bytes += size;
}

static bool add_header(struct excerpt *excerpt, struct error *error)
{
    struct progress progress = {0};
    Sheaf__JobHeader *header = progress_load_header(excerpt->database, error);
    bool ok = header && progress_load(excerpt->database, &progress, error);
    if (ok) {
        progress_stamp_header(&progress, header);
    }
    excerpt->reply->header = header;
    progress_free(&progress);
    return ok;
}

static bool add_rows(struct excerpt *excerpt, uint64_t row_count, struct error *error)
{
    Sheaf__Reply *reply = excerpt->reply;
    for (; excerpt->size_bytes < EXCERPT_BYTES && reply->offset < row_count; reply->offset++) {
        Sheaf__Row *row = items_get_row(excerpt->database, reply->offset, error);
        if (!row) {
            return false;
        }
        add_record(excerpt, &row->base);
        sheaf__row__free_unpacked(row, NULL);
    }
    return true;
}

bool excerpt_rows(const char *folder, uint64_t first, Sheaf__Reply *reply, struct error *error)
{
    struct excerpt excerpt = {.reply = reply};
    reply->has_offset = true;
    reply->offset = first;

    bool ok = begin(&excerpt, folder, error) && add_header(&excerpt, error) &&
              add_rows(&excerpt, reply->header->seal->row_count, error);
    if (first > 0) {
        sheaf__job_header__free_unpacked(reply->header, NULL);
        reply->header = NULL;
    }
    database_close(excerpt.database);
    return ok;
}

/* Moves the item's results, if it has any, into the excerpt. */
static void add_item(struct excerpt *excerpt, Sheaf__FetchedItem *item)
{
    if (item->n_results == 0) {
        return;
    }

    add_record(excerpt, &item->base);
    while (item->n_results > 0) {
        sheaf__result__free_unpacked(item->results[--item->n_results], NULL);
    }
}

static bool add_items(struct excerpt *excerpt, struct error *error)
{
    struct query query =
        query_start(excerpt->database, "SELECT " RESULTS_COLUMNS " FROM results"
                                       " WHERE arrival > ? AND item >= 0 ORDER BY arrival");
    query_bind_number(&query, excerpt->reply->offset);

    Sheaf__FetchedItem item = SHEAF__FETCHED_ITEM__INIT;
    uint64_t number = 0;
    size_t capacity = 0;
    while (query_next(&query)) {
        struct result_columns columns;
        Sheaf__Result *result = results_read(&query, &columns);
        if (result && columns.item != number) {
            add_item(excerpt, &item);
        }
        if (!result || excerpt->size_bytes >= EXCERPT_BYTES) {
            sheaf__result__free_unpacked(result, NULL);
            break;
        }

        number = columns.item;
        item.results =
            memory_grow(item.results, &capacity, item.n_results + 1, sizeof(Sheaf__Result *));
        item.results[item.n_results++] = result;
        excerpt->reply->offset = columns.arrival;
    }

    add_item(excerpt, &item);
    free(item.results);
    return query_end(&query, error);
}

bool excerpt_results(const char *folder, uint64_t place, Sheaf__Reply *reply, struct error *error)
{
    struct excerpt excerpt = {.reply = reply};
    reply->has_offset = true;
    reply->offset = place;

    bool ok = begin(&excerpt, folder, error) && add_items(&excerpt, error) &&
              (reply->n_records > 0 || add_header(&excerpt, error));
    database_close(excerpt.database);
    return ok;
}
