#include "daemon/direct/request.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "proto/framing.h"
#include "results/export/openai/reply.h"
#include "store/result_expander.h"
#include "wire.pb-c.h"

/* Reading */

static bool fail_as_row(const Sheaf__Error *fault, struct error *error)
{
    bool is_setting = strcmp(fault->code, error_code_name(ERROR_BAD_SETTING)) == 0;
    return error_set(error, is_setting ? ERROR_BAD_SETTING : ERROR_BAD_ROW, "%s", fault->message);
}

static bool check_row(const struct direct_job *job, const Sheaf__Row *row, struct error *error)
{
    if (row->error) {
        return fail_as_row(row->error, error);
    }

    struct settings settings;
    if (!job_plan_settings(job->plan, 0, row, &settings, error)) {
        return false;
    }
    settings_free(&settings);
    return true;
}

struct request_builder {
    struct direct_request *request;
    size_t row_capacity;
    size_t item_capacity;
};

static bool add_row(struct request_builder *builder, const Sheaf__Row *row, struct job_work work,
                    struct error *error)
{
    struct direct_request *request = builder->request;
    request->samples_left += job_work_samples(work);
    request->bytes += sizeof *row + sheaf__row__get_packed_size(row) +
                      row->n_prompt_token_ids * sizeof *row->prompt_token_ids +
                      work.item_count * sizeof *request->items;
    if (request->samples_left > DIRECT_MAX_SAMPLES) {
        return error_set(error, ERROR_BAD_SETTING,
                         "a direct request may ask for at most %d samples; lower n, or use a batch",
                         DIRECT_MAX_SAMPLES);
    }
    if (request->bytes > DIRECT_OWNER_LIMIT_BYTES) {
        return error_set(error, ERROR_BAD_ROW,
                         "the prompts, each with its settings, take more than %d bytes; send fewer",
                         DIRECT_OWNER_LIMIT_BYTES);
    }

    Sheaf__Row *copy = framing_copy(&row->base);
    request->rows = memory_grow(request->rows, &builder->row_capacity, request->row_count + 1,
                                sizeof(Sheaf__Row *));
    request->rows[request->row_count++] = copy;

    request->items = memory_grow(request->items, &builder->item_capacity,
                                 request->item_count + work.item_count, sizeof *request->items);
    for (uint32_t i = 0; i < work.item_count; i++) {
        request->items[request->item_count++] = (struct direct_item){
            .request = request,
            .row = copy,
            .first_sample = i * work.samples_per_item,
            .sample_count = work.samples_per_item,
        };
    }
    return true;
}

static bool read_rows(struct direct_request *request, const struct direct_job *job,
                      struct prompt_reader *reader, uint64_t cache_scope, struct error *error)
{
    struct request_builder builder = {.request = request};

    for (const Sheaf__Row *row; prompt_reader_next(reader, &row, error);) {
        if (!row) {
            return true;
        }

        Sheaf__Row scoped = *row;
        scoped.has_cache_scope = true;
        scoped.cache_scope = cache_scope;
        if (!check_row(job, row, error) ||
            !add_row(&builder, &scoped, job_plan_work(job->plan, 0, row), error)) {
            break;
        }
    }
    return false;
}

struct direct_request *direct_request_read(const struct direct_job *job, const char *url,
                                           const struct buffer *body, uint64_t cache_scope,
                                           struct error *error)
{
    /* A row without a seed draws its noise by its id, so a random one gives a new sample. */
    struct hash id;
    if (getentropy(&id, sizeof id) != 0) {
        error_set_errno(error, "choosing a request's id");
        return NULL;
    }

    struct direct_request *request = memory_allocate(1, sizeof *request);
    request->id = id;
    request->bytes = sizeof *request;

    size_t mark_size = utf8_mark_size(body->data, body->size);
    struct buffer text = {.data = body->data + mark_size, .size = body->size - mark_size};

    struct hash_text row_id = hash_format(id);
    struct prompt_request source = {.id = row_id.digits, .url = url, .body = &text};
    struct prompt_reader *reader = prompt_reader_open_request(job->spec, &source, error);
    bool ok = reader && read_rows(request, job, reader, cache_scope, error);

    prompt_reader_close(reader);
    if (!ok) {
        direct_request_free(request);
        return NULL;
    }
    return request;
}

void direct_request_free(struct direct_request *request)
{
    if (!request) {
        return;
    }

    for (size_t i = 0; i < request->item_count; i++) {
        free(request->items[i].outcome.data);
    }
    for (size_t i = 0; i < request->row_count; i++) {
        sheaf__row__free_unpacked(request->rows[i], NULL);
    }
    free(request->items);
    free(request->rows);
    free(request);
}

/* Answering */

int direct_request_answer(const struct direct_request *request, const struct direct_job *job,
                          struct buffer *out)
{
    struct error error;
    struct result_expander *expander = result_expander_create(job->header, &error);
    assert(expander && request->state == DIRECT_COMPUTED);

    const struct direct_item *last = &request->items[request->item_count - 1];
    uint64_t samples_per_row = last->first_sample + last->sample_count;
    struct openai_reply reply = {
        .id = hash_format(request->id),
        .created = (uint64_t)time(NULL),
        .model = job->model_name,
    };

    for (const struct direct_item *item = request->items; item <= last; item++) {
        Sheaf__Outcome *outcome =
            sheaf__outcome__unpack(NULL, item->outcome.len, item->outcome.data);
        assert(outcome);
        for (size_t i = 0; i < outcome->n_results; i++) {
            Sheaf__Result whole = result_expander_expand(expander, item->row, outcome->results[i]);
            openai_reply_add(&reply, job->header->seal, item->row, &whole, samples_per_row);
        }
        sheaf__outcome__free_unpacked(outcome, NULL);
    }

    int status = openai_reply_status(&reply);
    openai_reply_append_body(out, &reply);
    openai_reply_free(&reply);
    result_expander_free(expander);
    return status;
}
