/* /v1/files, but for uploads. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/http/batches/access.h"
#include "daemon/http/batches/record.h"
#include "daemon/http/batches/stored_file.h"
#include "daemon/http/route.h"

static void list_files(struct http_exchange *exchange)
{
    const char *order = http_query(exchange, "order");
    struct catalog_query query = {
        .kind = RECORD_FILE,
        .label = http_query(exchange, "purpose"),
        .is_ascending = order && strcmp(order, "asc") == 0,
        .limit = HTTP_MOST_FILES,
    };
    if (order && !query.is_ascending && strcmp(order, "desc") != 0) {
        http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_input", "order must be asc or desc");
        return;
    }

    json_t *page = access_list(exchange, query, HTTP_MOST_FILES);
    if (page) {
        http_answer_json(exchange, page);
    }
}

static void get_file(struct http_exchange *exchange)
{
    json_t *record = access_find(exchange, RECORD_FILE, exchange->name, "read_file");
    if (record) {
        http_answer_json(exchange, record);
    }
}

static void download_file(struct http_exchange *exchange)
{
    json_t *record = access_find(exchange, RECORD_FILE, exchange->name, "download_file");
    if (!record) {
        return;
    }

    char *path = catalog_content_path(exchange->site->catalog, record_text(record, "id"));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        access_record(exchange, "download_file", record);
        http_answer_file(exchange, descriptor, (uint64_t)record_number(record, "bytes"));
    } else {
        struct error error;
        error_set_errno(&error, "reading %s", path);
        http_fail(exchange, &error);
    }
    free(path);
    json_decref(record);
}

static void delete_file(struct http_exchange *exchange)
{
    json_t *record = access_find(exchange, RECORD_FILE, exchange->name, "delete_file");
    if (!record) {
        return;
    }

    struct error error;
    if (stored_file_remove(exchange->site, &exchange->caller, record, &error)) {
        http_answer_json(exchange, json_pack("{ss ss sb}", "id", record_text(record, "id"),
                                             "object", RECORD_FILE, "deleted", true));
    } else {
        http_fail(exchange, &error);
    }
    json_decref(record);
}

const struct http_route route_list_files = {"GET", "/v1/files", .answer = list_files};
const struct http_route route_get_file = {"GET", "/v1/files/*", .answer = get_file};
const struct http_route route_download_file = {"GET", "/v1/files/*/content",
                                               .answer = download_file};
const struct http_route route_delete_file = {
    "DELETE", "/v1/files/*", .body_limit_bytes = HTTP_SMALL_BODY_BYTES, .answer = delete_file};
