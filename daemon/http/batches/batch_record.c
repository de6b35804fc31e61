#include "daemon/http/batches/batch_record.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "daemon/http/batches/record.h"

void batch_record_set_status(json_t *batch, const char *status)
{
    bool is_cancelling = record_says(batch, "status", "cancelling");
    bool gives_way = strcmp(status, "completed") == 0 || strcmp(status, "expired") == 0;
    const char *taken = is_cancelling && gives_way ? "cancelled" : status;

    char *time_key = memory_format("%s_at", taken);
    if (record_number(batch, time_key) == 0) {
        json_object_set_new(batch, time_key, json_integer(time(NULL)));
    }
    free(time_key);

    json_object_set_new(batch, "status", json_string(taken));
    if (!record_is_open_batch(batch)) {
        /* From now on the file with its results counts for its job. */
        json_object_del(record_extras(batch), "job_bytes");
    } else if (is_cancelling) {
        json_object_set_new(batch, "status", json_string("cancelling"));
    }
}

bool batch_record_update(struct catalog *catalog, const char *id, const char *status,
                         json_t *changes, struct error *error)
{
    json_t *batch = NULL;
    if (!catalog_get(catalog, id, &batch, error)) {
        return false;
    }

    json_object_update_recursive(batch, changes);
    batch_record_set_status(batch, status);
    bool ok = catalog_put(catalog, batch, error);
    json_decref(batch);
    return ok;
}

void batch_record_add_error(json_t *errors, const char *code, uint64_t line, const char *message)
{
    struct buffer text = {0};
    utf8_append_repaired(&text, message, strlen(message));
    json_t *place = line > 0 ? json_integer((json_int_t)line) : json_null();
    json_array_append_new(errors, json_pack("{ss ss sn so}", "code", code, "message",
                                            buffer_string(&text), "param", "line", place));
    buffer_free(&text);
}

json_t *batch_record_failure(json_t *errors)
{
    return json_pack("{s{ss sO}}", "errors", "object", "list", "data", errors);
}
