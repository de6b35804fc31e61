#include "daemon/service/fetch_page.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "store/database.h"
#include "store/items.h"
#include "store/progress.h"
#include "store/results.h"

struct fetch_page {
    struct database *database;
    Sheaf__Reply *reply;
    size_t record_capacity;
    size_t size_bytes;
};

static bool begin(struct fetch_page *page, const char *folder, struct error *error)
{
    page->database = database_open_to_read(folder, error);
    return page->database && database_begin(page->database, error);
}

static void add_record(struct fetch_page *page, const ProtobufCMessage *message)
{
    struct buffer packed = {0};
    framing_append(&packed, message);
    size_t size = packed.size;

    Sheaf__Reply *reply = page->reply;
    reply->records = memory_grow(reply->records, &page->record_capacity, reply->n_records + 1,
                                 sizeof *reply->records);
    reply->records[reply->n_records++] =
        (ProtobufCBinaryData){size, (uint8_t *)buffer_take(&packed)};
    page->size_bytes += size;
}

static bool add_header(struct fetch_page *page, struct error *error)
{
    struct progress progress = {0};
    Sheaf__JobHeader *header = progress_load_header(page->database, error);
    bool ok = header && results_load_progress(page->database, &progress, error);
    if (ok) {
        progress_stamp_header(&progress, header);
    }
    page->reply->header = header;
    progress_free(&progress);
    return ok;
}

static bool add_rows(struct fetch_page *page, uint64_t row_count, struct error *error)
{
    Sheaf__Reply *reply = page->reply;
    for (; page->size_bytes < FETCH_PAGE_BYTES && reply->offset < row_count; reply->offset++) {
        Sheaf__Row *row = items_get_row(page->database, reply->offset, error);
        if (!row) {
            return false;
        }
        add_record(page, &row->base);
        sheaf__row__free_unpacked(row, NULL);
    }
    return true;
}

bool fetch_page_rows(const char *folder, uint64_t first, Sheaf__Reply *reply, struct error *error)
{
    struct fetch_page page = {.reply = reply};
    reply->has_offset = true;
    reply->offset = first;

    bool ok = begin(&page, folder, error) && add_header(&page, error) &&
              add_rows(&page, reply->header->seal->row_count, error);
    if (first > 0) {
        sheaf__job_header__free_unpacked(reply->header, NULL);
        reply->header = NULL;
    }
    database_close(page.database);
    return ok;
}

/* Moves the item's results, if it has any, into the page. */
static void add_item(struct fetch_page *page, Sheaf__FetchedItem *item)
{
    if (item->n_results == 0) {
        return;
    }

    add_record(page, &item->base);
    while (item->n_results > 0) {
        sheaf__result__free_unpacked(item->results[--item->n_results], NULL);
    }
}

static bool add_items(struct fetch_page *page, struct error *error)
{
    struct query query =
        query_start(page->database, "SELECT " RESULTS_COLUMNS " FROM results"
                                    " WHERE arrival > ? AND item >= 0 ORDER BY arrival");
    query_bind_number(&query, page->reply->offset);

    Sheaf__FetchedItem item = SHEAF__FETCHED_ITEM__INIT;
    uint64_t number = 0;
    size_t capacity = 0;
    while (query_next(&query)) {
        struct result_columns columns;
        Sheaf__Result *result = results_read(&query, &columns);
        if (result && columns.item != number) {
            add_item(page, &item);
        }
        if (!result || page->size_bytes >= FETCH_PAGE_BYTES) {
            sheaf__result__free_unpacked(result, NULL);
            break;
        }

        number = columns.item;
        item.results =
            memory_grow(item.results, &capacity, item.n_results + 1, sizeof(Sheaf__Result *));
        item.results[item.n_results++] = result;
        page->reply->offset = columns.arrival;
    }

    add_item(page, &item);
    free(item.results);
    return query_end(&query, error);
}

bool fetch_page_results(const char *folder, uint64_t place, Sheaf__Reply *reply,
                        struct error *error)
{
    struct fetch_page page = {.reply = reply};
    reply->has_offset = true;
    reply->offset = place;

    bool ok = begin(&page, folder, error) && add_items(&page, error) &&
              (reply->n_records > 0 || add_header(&page, error));
    database_close(page.database);
    return ok;
}
