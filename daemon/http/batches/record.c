#include "daemon/http/batches/record.h"

#include <string.h>
#include <time.h>

const char *record_text(const json_t *record, const char *key)
{
    return json_string_value(json_object_get(record, key));
}

int64_t record_number(const json_t *record, const char *key)
{
    return json_integer_value(json_object_get(record, key));
}

bool record_says(const json_t *record, const char *key, const char *text)
{
    const char *value = record_text(record, key);
    return value && strcmp(value, text) == 0;
}

json_t *record_extras(const json_t *record)
{
    return json_object_get(record, "sheaf");
}

bool record_is_open_batch(const json_t *record)
{
    return record_says(record, "status", "validating") ||
           record_says(record, "status", "in_progress") ||
           record_says(record, "status", "finalizing") ||
           record_says(record, "status", "cancelling");
}

bool record_has_expired(const json_t *record)
{
    int64_t expiry = record_number(record, "expires_at");
    return expiry > 0 && time(NULL) >= expiry;
}
