#include "daemon/http/batches/access.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/size_text.h"
#include "daemon/http/batches/record.h"

enum {
    LONGEST_EXPIRY_SECONDS = 365 * 24 * 60 * 60
};

static void audit(const struct http_exchange *exchange, const char *action, const json_t *record,
                  enum audit_outcome outcome)
{
    struct audit_event event = {
        .caller = &exchange->caller,
        .action = action,
        .job = record_text(record_extras(record), "job"),
        .outcome = outcome,
        .detail = record_text(record, "id"),
    };
    audit_record(exchange->site->audit, &event);
}

void access_record(const struct http_exchange *exchange, const char *action, const json_t *record)
{
    audit(exchange, action, record, AUDIT_DONE);
}

json_t *access_find(struct http_exchange *exchange, const char *kind, const char *id,
                    const char *action)
{
    struct error error;
    json_t *record = NULL;
    if (!catalog_get(exchange->site->catalog, id, &record, &error)) {
        http_fail(exchange, &error);
        return NULL;
    }

    bool exists = record_says(record, "object", kind);
    if (exists && caller_may_access(&exchange->caller, record_text(record, "owner"))) {
        return record;
    }
    if (exists) {
        audit(exchange, action, record, AUDIT_DENIED);
    }
    json_decref(record);
    http_refuse(exchange, MHD_HTTP_NOT_FOUND, "not_found", "there is no %s \"%.100s\"", kind, id);
    return NULL;
}

static bool read_limit(struct http_exchange *exchange, size_t most, size_t *limit)
{
    const char *text = http_query(exchange, "limit");
    if (!text) {
        return true;
    }

    char *end = NULL;
    *limit = strtoull(text, &end, 10);
    return (*end == '\0' && *limit >= 1 && *limit <= most) ||
           http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_input",
                       "limit must be a whole number from 1 to %zu", most);
}

json_t *access_list(struct http_exchange *exchange, struct catalog_query query, size_t most)
{
    if (!read_limit(exchange, most, &query.limit)) {
        return NULL;
    }

    /* One more tells whether there is another page. */
    size_t limit = query.limit++;
    const char *after = http_query(exchange, "after");
    query.after = after && after[0] ? after : NULL;
    query.owner = exchange->caller.is_admin ? NULL : exchange->caller.name;

    struct error error;
    json_t *records = catalog_list(exchange->site->catalog, &query, &error);
    if (!records) {
        http_fail(exchange, &error);
        return NULL;
    }

    bool has_more = json_array_remove(records, limit) == 0;
    const json_t *first = json_array_get(records, 0);
    const json_t *last = json_array_get(records, json_array_size(records) - 1);
    return json_pack("{ss so ss? ss? sb}", "object", "list", "data", records, "first_id",
                     record_text(first, "id"), "last_id", record_text(last, "id"), "has_more",
                     has_more);
}

bool access_check_quota(struct http_exchange *exchange, uint64_t more_bytes,
                        struct catalog_usage *usage)
{
    const struct http_site *site = exchange->site;
    struct error error;
    if (!catalog_usage(site->catalog, exchange->caller.name, usage, &error)) {
        return http_fail(exchange, &error);
    }

    if (usage->files >= HTTP_MOST_FILES) {
        return http_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "insufficient_quota",
                           "an owner may have %d files; delete some", HTTP_MOST_FILES);
    }
    return usage->bytes + more_bytes <= site->limits.owner_bytes ||
           http_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "insufficient_quota",
                       "an owner's files and batches may take %s, of which %s are used, and this "
                       "needs %s; delete some files",
                       size_text_format(site->limits.owner_bytes).text,
                       size_text_format(usage->bytes).text, size_text_format(more_bytes).text);
}

bool access_check_disk(struct http_exchange *exchange, uint64_t more_bytes)
{
    const struct http_site *site = exchange->site;
    struct error error;
    if (file_check_room(site->state->folder, more_bytes + site->limits.reserved_bytes, &error)) {
        return true;
    }

    log_write(LOG_LEVEL_WARNING, "refused a request of %s, to keep --http-free-disk: %s",
              exchange->caller.name, error.message);
    return http_refuse(exchange, MHD_HTTP_INSUFFICIENT_STORAGE, "insufficient_storage",
                       "the daemon's disk has no room for this");
}

int64_t access_check_expiry(struct http_exchange *exchange, const char *name, const char *anchor,
                            int64_t seconds)
{
    if (anchor && strcmp(anchor, "created_at") == 0 && seconds >= 1 &&
        seconds <= LONGEST_EXPIRY_SECONDS) {
        return seconds;
    }
    http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_input",
                "%s needs the anchor \"created_at\", and seconds from 1 to %d", name,
                LONGEST_EXPIRY_SECONDS);
    return 0;
}
