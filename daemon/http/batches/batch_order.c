#include "daemon/http/batches/batch_order.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "base/utf8.h"
#include "daemon/http/batches/access.h"
#include "daemon/http/batches/batch_record.h"
#include "daemon/http/batches/record.h"
#include "job/prompts/openai/request.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    LONGEST_WINDOW_DAYS = 365,

    /* As OpenAI's. */
    METADATA_PAIRS = 16,
    METADATA_KEY_CHARACTERS = 64,
    METADATA_VALUE_CHARACTERS = 512,
};

static const char *const parameters[] = {"input_file_id", "endpoint", "completion_window",
                                         "metadata", "output_expires_after"};

static const char *const later_members[] = {
    "model",          "errors",        "output_file_id", "error_file_id",
    "in_progress_at", "finalizing_at", "completed_at",   "failed_at",
    "expired_at",     "cancelling_at", "cancelled_at",
};

static bool check_name(const char *name, struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    for (size_t i = 0; i < ARRAY_LENGTH(parameters); i++) {
        if (strcmp(name, parameters[i]) == 0) {
            return true;
        }
        suggest_offer(&suggestion, parameters[i]);
    }
    return suggest_fail(&suggestion, "parameter", ERROR_BAD_INPUT, error);
}

static bool check_names(json_t *body, struct error *error)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (body, name, value) {
        if (!check_name(name, error)) {
            return false;
        }
    }
    return (record_text(body, "input_file_id") && record_text(body, "endpoint") &&
            record_text(body, "completion_window")) ||
           error_set(
               error, ERROR_BAD_INPUT,
               "a batch needs an input_file_id, an endpoint and a completion_window, as text");
}

static bool check_endpoint(const char *endpoint, struct error *error)
{
    struct job_spec *spec = job_spec_create();
    bool is_known = openai_request_find_url(spec, endpoint, error) != NULL;
    job_spec_free(spec);
    return is_known || error_prefix(error, "endpoint");
}

static bool read_window(const char *text, int64_t *seconds, struct error *error)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", DAY_SECONDS}};

    char *unit = NULL;
    int64_t count = strtoll(text, &unit, 10);
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && count >= 1 &&
            count <= (int64_t)LONGEST_WINDOW_DAYS * DAY_SECONDS / units[i].seconds) {
            *seconds = count * units[i].seconds;
            return true;
        }
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "completion_window must be a time of up to %d days, such as \"24h\" or \"7d\"",
                     LONGEST_WINDOW_DAYS);
}

static bool check_metadata(json_t *metadata, struct error *error)
{
    bool ok = !metadata || json_is_null(metadata) ||
              (json_is_object(metadata) && json_object_size(metadata) <= METADATA_PAIRS);

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (metadata, key, value) {
        ok = ok && utf8_count(key, strlen(key)) <= METADATA_KEY_CHARACTERS &&
             json_is_string(value) &&
             utf8_count(json_string_value(value), json_string_length(value)) <=
                 METADATA_VALUE_CHARACTERS;
    }
    return ok || error_set(error, ERROR_BAD_INPUT,
                           "metadata must be an object of up to %d texts, with keys of up to %d "
                           "characters and values of up to %d",
                           METADATA_PAIRS, METADATA_KEY_CHARACTERS, METADATA_VALUE_CHARACTERS);
}

static bool check_body(struct http_exchange *exchange, json_t *body, int64_t *window_seconds)
{
    struct error error;
    if (!check_names(body, &error) || !check_endpoint(record_text(body, "endpoint"), &error) ||
        !read_window(record_text(body, "completion_window"), window_seconds, &error) ||
        !check_metadata(json_object_get(body, "metadata"), &error)) {
        return http_fail(exchange, &error);
    }

    const json_t *expiry = json_object_get(body, "output_expires_after");
    return !expiry || json_is_null(expiry) ||
           access_check_expiry(exchange, "output_expires_after", record_text(expiry, "anchor"),
                               record_number(expiry, "seconds")) > 0;
}

static json_t *make_record(const struct http_exchange *exchange, const json_t *body,
                           int64_t window_seconds)
{
    char *id = catalog_new_id(exchange->site->catalog, BATCH_ID_PREFIX);
    json_int_t now = time(NULL);
    json_t *batch = json_pack("{ss ss ss sI sI s{si si si} ss s{}}", "id", id, "object",
                              RECORD_BATCH, "status", "validating", "created_at", now, "expires_at",
                              now + window_seconds, "request_counts", "total", 0, "completed", 0,
                              "failed", 0, "owner", exchange->caller.name, "sheaf");
    free(id);

    for (size_t i = 0; i < ARRAY_LENGTH(parameters); i++) {
        json_t *value = json_object_get(body, parameters[i]);
        json_object_set(batch, parameters[i], value ? value : json_null());
    }
    for (size_t i = 0; i < ARRAY_LENGTH(later_members); i++) {
        json_object_set(batch, later_members[i], json_null());
    }
    return batch;
}

json_t *batch_order_read(struct http_exchange *exchange)
{
    int64_t window_seconds = 0;
    json_t *body = http_body_object(exchange, 0);
    json_t *batch = body && check_body(exchange, body, &window_seconds)
                        ? make_record(exchange, body, window_seconds)
                        : NULL;
    json_decref(body);
    return batch;
}

bool batch_order_equal(const json_t *a, const json_t *b)
{
    for (size_t i = 0; i < ARRAY_LENGTH(parameters); i++) {
        if (!json_equal(json_object_get(a, parameters[i]), json_object_get(b, parameters[i]))) {
            return false;
        }
    }
    return true;
}
