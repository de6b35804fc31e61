/* Reading the catalog's records. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

/* NULL and 0 for a member that is absent or null. */
const char *record_text(const json_t *record, const char *key);
int64_t record_number(const json_t *record, const char *key);

bool record_says(const json_t *record, const char *key, const char *text);

/* Its "sheaf" member: the id of a "job", and the "job_bytes" that count for that job's rows. A
 * batch also has its model's "model_hash", and a file the "digest" of the results that it holds. */
json_t *record_extras(const json_t *record);

/* Whether it is a batch that has yet to end. */
bool record_is_open_batch(const json_t *record);

/* Whether it is a file or a batch whose "expires_at" has come. */
bool record_has_expired(const json_t *record);
