#include "daemon/http/batches/stored_file.h"

#include <time.h>

#include "daemon/http/batches/batch_job.h"
#include "daemon/http/batches/catalog.h"
#include "daemon/http/batches/record.h"

json_t *stored_file_record(const struct stored_file *file)
{
    json_int_t now = time(NULL);
    json_t *expiry =
        file->lifetime_seconds > 0 ? json_integer(now + file->lifetime_seconds) : json_null();
    return json_pack("{ss ss sI sI so ss ss ss ss}", "id", file->id, "object", RECORD_FILE, "bytes",
                     (json_int_t)file->size_bytes, "created_at", now, "expires_at", expiry,
                     "filename", file->filename, "purpose", file->purpose, "status", "processed",
                     "owner", file->owner);
}

bool stored_file_remove(const struct http_site *site, const struct caller *caller,
                        const json_t *record, struct error *error)
{
    if (record_text(record_extras(record), "job") &&
        !batch_job_remove_if_unchanged(site, caller, record, error)) {
        return false;
    }

    /* A batch that is being created links to the content within a transaction of its own. */
    const char *id = record_text(record, "id");
    if (!catalog_remove(site->catalog, id, error)) {
        return false;
    }
    catalog_remove_content(site->catalog, id);

    struct audit_event event = {.caller = caller, .action = "delete_file", .detail = id};
    audit_record(site->audit, &event);
    return true;
}
