/* /v1/batches. These only write down what is wanted; batch_runner.h carries it out. */
#include <stdlib.h>
#include <unistd.h>

#include "daemon/http/batches/access.h"
#include "daemon/http/batches/batch_job.h"
#include "daemon/http/batches/batch_order.h"
#include "daemon/http/batches/batch_record.h"
#include "daemon/http/batches/record.h"
#include "daemon/http/route.h"

enum {
    DEFAULT_PAGE = 20,
    LARGEST_PAGE = 100,
    CROWDED_WAIT_SECONDS = 30,
};

/* Takes over the record. */
static void answer_with_batch(struct http_exchange *exchange, json_t *batch)
{
    struct error error;
    json_t *records = json_pack("[o]", batch);
    if (batch_job_add_progress(exchange->site, records, &error)) {
        http_answer_json(exchange, json_incref(batch));
    } else {
        http_fail(exchange, &error);
    }
    json_decref(records);
}

/* Whether the batch has all its results, or is on its way to them. */
static bool check_useful(struct catalog *catalog, const json_t *batch, bool *out,
                         struct error *error)
{
    if (!record_says(batch, "status", "completed")) {
        *out = record_is_open_batch(batch) && !record_says(batch, "status", "cancelling");
        return true;
    }

    json_t *output = NULL;
    bool ok = catalog_get(catalog, record_text(batch, "output_file_id"), &output, error);
    *out = output != NULL;
    json_decref(output);
    return ok;
}

/* Whether its model's name has come to stand for other files, or for none. */
static bool is_outdated(const struct served_models *models, const json_t *batch)
{
    const char *name = record_text(batch, "model");
    if (!name) {
        return false;
    }

    struct error ignored;
    const struct served_model *model = served_models_find(models, name, &ignored);
    return !model || !record_says(record_extras(batch), "model_hash", model->hash.digits);
}

/* Clients repeat a creation whose answer was lost, and send nothing that would tell a repetition
 * from a new order. A second batch would give the same results, so the first stands for both. */
static bool find_twin(const struct http_site *site, const json_t *batch, json_t **twin,
                      struct error *error)
{
    struct catalog_query query = {
        .kind = RECORD_BATCH,
        .owner = record_text(batch, "owner"),
        .label = record_text(batch, "input_file_id"),
        .limit = HTTP_MOST_OPEN_BATCHES,
    };
    json_t *others = catalog_list(site->catalog, &query, error);

    bool ok = others != NULL;
    for (size_t i = 0; ok && !*twin && i < json_array_size(others); i++) {
        json_t *other = json_array_get(others, i);
        bool is_useful = false;
        ok = !batch_order_equal(batch, other) || is_outdated(site->models, other) ||
             check_useful(site->catalog, other, &is_useful, error);
        *twin = is_useful ? json_incref(other) : NULL;
    }
    json_decref(others);
    return ok;
}

static bool check_input(struct http_exchange *exchange, const json_t *input)
{
    if (!record_says(input, "purpose", "batch")) {
        return http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_input",
                           "the input file must have the purpose \"batch\"");
    }

    struct catalog_usage usage;
    uint64_t size_bytes = (uint64_t)record_number(input, "bytes");
    return access_check_quota(exchange, size_bytes, &usage) &&
           access_check_disk(exchange, 2 * size_bytes) &&
           (usage.open_batches < HTTP_MOST_OPEN_BATCHES ||
            http_refuse_for_now(exchange, CROWDED_WAIT_SECONDS,
                                "an owner may have %d batches that have not ended",
                                HTTP_MOST_OPEN_BATCHES));
}

/* The batch has its own name for the content, so the file may be deleted at once. */
static bool link_input(struct catalog *catalog, const json_t *batch, struct error *error)
{
    char *file = catalog_content_path(catalog, record_text(batch, "input_file_id"));
    char *own = catalog_content_path(catalog, record_text(batch, "id"));
    bool ok = (link(file, own) == 0 || error_set_errno(error, "linking %s to %s", own, file)) &&
              catalog_flush_contents(catalog, error);
    free(own);
    free(file);
    return ok;
}

static bool add_batch(struct http_exchange *exchange, json_t *batch, struct error *error)
{
    struct catalog *catalog = exchange->site->catalog;
    json_t *input =
        access_find(exchange, RECORD_FILE, record_text(batch, "input_file_id"), "create_batch");
    json_object_set(record_extras(batch), "job_bytes", json_object_get(input, "bytes"));

    bool ok = input && check_input(exchange, input) && link_input(catalog, batch, error) &&
              catalog_put(catalog, batch, error) &&
              catalog_trim_batches(catalog, exchange->caller.name, HTTP_MOST_ENDED_BATCHES, error);
    json_decref(input);
    return ok;
}

static void create_batch(struct http_exchange *exchange)
{
    json_t *batch = batch_order_read(exchange);
    if (!batch) {
        return;
    }

    struct catalog *catalog = exchange->site->catalog;
    struct error error = {0};
    json_t *twin = NULL;
    bool ok = catalog_begin(catalog, &error) && find_twin(exchange->site, batch, &twin, &error) &&
              (twin || add_batch(exchange, batch, &error));

    if (!catalog_end(catalog, ok, &error)) {
        catalog_remove_content(catalog, record_text(batch, "id"));
        http_fail(exchange, &error);
    } else if (twin) {
        answer_with_batch(exchange, json_incref(twin));
    } else {
        access_record(exchange, "create_batch", batch);
        answer_with_batch(exchange, json_incref(batch));
    }
    json_decref(twin);
    json_decref(batch);
}

static void list_batches(struct http_exchange *exchange)
{
    struct catalog_query query = {.kind = RECORD_BATCH, .limit = DEFAULT_PAGE};
    json_t *page = access_list(exchange, query, LARGEST_PAGE);
    if (!page) {
        return;
    }

    struct error error;
    if (batch_job_add_progress(exchange->site, json_object_get(page, "data"), &error)) {
        http_answer_json(exchange, json_incref(page));
    } else {
        http_fail(exchange, &error);
    }
    json_decref(page);
}

static void get_batch(struct http_exchange *exchange)
{
    json_t *batch = access_find(exchange, RECORD_BATCH, exchange->name, "read_batch");
    if (batch) {
        answer_with_batch(exchange, batch);
    }
}

static bool mark_cancelling(struct http_exchange *exchange, json_t *batch, struct error *error)
{
    if (record_is_open_batch(batch)) {
        batch_record_set_status(batch, "cancelling");
        return catalog_put(exchange->site->catalog, batch, error);
    }
    if (record_says(batch, "status", "cancelled")) {
        return true;
    }

    http_refuse(exchange, MHD_HTTP_CONFLICT, "batch_ended",
                "the batch cannot be cancelled, as its status is %s", record_text(batch, "status"));
    http_add_header(exchange, "X-Should-Retry", "false");
    return false;
}

static void cancel_batch(struct http_exchange *exchange)
{
    struct catalog *catalog = exchange->site->catalog;
    struct error error = {0};
    json_t *batch = catalog_begin(catalog, &error)
                        ? access_find(exchange, RECORD_BATCH, exchange->name, "cancel_batch")
                        : NULL;

    if (catalog_end(catalog, batch && mark_cancelling(exchange, batch, &error), &error)) {
        access_record(exchange, "cancel_batch", batch);
        answer_with_batch(exchange, json_incref(batch));
    } else {
        http_fail(exchange, &error);
    }
    json_decref(batch);
}

const struct http_route route_create_batch = {
    "POST", "/v1/batches", .body_limit_bytes = HTTP_SMALL_BODY_BYTES, .answer = create_batch};
const struct http_route route_list_batches = {"GET", "/v1/batches", .answer = list_batches};
const struct http_route route_get_batch = {"GET", "/v1/batches/*", .answer = get_batch};
const struct http_route route_cancel_batch = {"POST", "/v1/batches/*/cancel",
                                              .body_limit_bytes = HTTP_SMALL_BODY_BYTES,
                                              .answer = cancel_batch};
