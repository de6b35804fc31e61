/* The output of the OpenAI Batch API: a line for each row under each point, with its samples as
 * choices. Ids are hashes and the time is 0, so that equal jobs export equal bytes. */
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "job/models/model_roles.h"
#include "job/models/models.h"
#include "job/plan.h"
#include "job/render/conversation.h"
#include "results/export/export.h"
#include "results/export/openai_chat_choice.h"
#include "results/export/openai_choice.h"

/* How an endpoint answers. */
struct reply_shape {
    const char *url;
    const char *object;
    const char *id_prefix;
    void (*append_choice)(struct buffer *out, const Sheaf__Result *result);
};

static const struct reply_shape text_shape = {"/v1/completions", "text_completion", "cmpl-",
                                              openai_append_text_choice};
static const struct reply_shape chat_shape = {"/v1/chat/completions", "chat.completion",
                                              "chatcmpl-", openai_append_chat_choice};

/* The line that is being gathered. */
struct reply {
    uint64_t index;
    uint32_t point_id;
    const struct reply_shape *shape;
    struct buffer custom_id;
    struct buffer model;

    uint64_t expected_count; /* 0 where the job is complete */
    uint64_t result_count;
    uint64_t prompt_tokens;
    uint64_t completion_tokens;
    bool lacks_choice;
    struct buffer choices;
    struct buffer failure; /* the first error, as JSON */
};

/* A request is answered in the shape of its endpoint, and any other row by what it is. */
static const struct reply_shape *shape_for(const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    bool is_chat = row->request_url ? strcmp(row->request_url, chat_shape.url) == 0
                                    : conversation_is_row(seal, row);
    return is_chat ? &chat_shape : &text_shape;
}

static void append_string(struct buffer *out, const char *text)
{
    json_append_string(out, text ? text : "", text ? strlen(text) : 0);
}

/* As other servers do, it calls a model with an adapter by the adapter's name. */
static void name_model(struct buffer *out, const Sheaf__Seal *seal, const Sheaf__Result *result)
{
    struct error ignored;
    const char *text = result->settings_json ? result->settings_json : "{}";
    json_t *settings = json_parse(text, strlen(text), 0, &ignored);
    const char *adapter =
        json_string_value(json_object_get(settings, model_roles_setting(LANE_TARGET)));

    append_string(out, adapter ? adapter : model_roles_label(seal->models[JOB_TARGET_MODEL]->name));
    json_decref(settings);
}

static void begin_reply(struct reply *reply, const struct reader *reader,
                        const struct job_plan *plan, const Sheaf__Result *result)
{
    const Sheaf__JobHeader *header = reader_header(reader);
    reply->index = result->index;
    reply->point_id = result->point_id;
    reply->shape = shape_for(header->seal, reader_row(reader));
    reply->prompt_tokens = result->prompt_tokens;
    name_model(&reply->model, header->seal, result);

    /* Readers look answers up by this, so each point has its own. */
    buffer_append_string(&reply->custom_id, result->id);
    if (header->n_points > 1) {
        buffer_append_format(&reply->custom_id, "#%s", result->point);
    }

    if (header->totals->done < header->totals->total) {
        struct job_work work = job_plan_work(plan, result->point_id, reader_row(reader));
        reply->expected_count = job_work_samples(work);
    }
}

static void add_result(struct reply *reply, const Sheaf__Result *result)
{
    reply->result_count++;
    reply->completion_tokens += result->completion_tokens;

    /* An incomplete result has both an error and its text. */
    if (!result->error || result->has_text) {
        buffer_append_string(&reply->choices, reply->choices.size > 0 ? "," : "");
        reply->shape->append_choice(&reply->choices, result);
    } else {
        reply->lacks_choice = true;
    }

    if (result->error && reply->failure.size == 0) {
        buffer_append_string(&reply->failure, "{\"code\":");
        append_string(&reply->failure, result->error->code);
        buffer_append_string(&reply->failure, ",\"message\":");
        append_string(&reply->failure, result->error->message);
        buffer_append_byte(&reply->failure, '}');
    }
}

static void append_response(struct buffer *out, const struct reply *reply, const char *id)
{
    buffer_append_format(out,
                         "{\"status_code\":200,\"request_id\":\"req_%s\",\"body\":{\"id\":\"%s%s\","
                         "\"object\":\"%s\",\"created\":0,\"model\":",
                         id, reply->shape->id_prefix, id, reply->shape->object);
    buffer_append_string(out, reply->model.data);

    buffer_append_string(out, ",\"choices\":[");
    buffer_append_string(out, reply->choices.data);
    buffer_append_format(out,
                         "],\"usage\":{\"prompt_tokens\":%" PRIu64 ",\"completion_tokens\":%" PRIu64
                         ",\"total_tokens\":%" PRIu64 "}}}",
                         reply->prompt_tokens, reply->completion_tokens,
                         reply->prompt_tokens + reply->completion_tokens);
}

static void append_reply(struct buffer *out, const struct reply *reply)
{
    struct hash hash = hash_bytes(reply->custom_id.data, reply->custom_id.size);
    struct hash_text id = hash_format(hash_chain_number(hash, reply->index));

    buffer_append_format(out, "{\"id\":\"batch_req_%s\",\"custom_id\":", id.digits);
    append_string(out, reply->custom_id.data);
    buffer_append_string(out, ",\"response\":");

    if (reply->lacks_choice) {
        buffer_append_string(out, "null");
    } else {
        append_response(out, reply, id.digits);
    }
    buffer_append_format(out, ",\"error\":%s}\n",
                         reply->failure.size > 0 ? reply->failure.data : "null");
}

/* A request that still lacks some of its choices is left out. */
static void end_reply(struct reply *reply, struct exporter *exporter)
{
    if (reply->result_count > 0 && reply->result_count >= reply->expected_count) {
        append_reply(&exporter->bytes, reply);
    }
    buffer_free(&reply->custom_id);
    buffer_free(&reply->model);
    buffer_free(&reply->choices);
    buffer_free(&reply->failure);
    *reply = (struct reply){0};
}

static bool write_job(struct exporter *exporter, struct error *error)
{
    struct job_plan *plan = job_plan_create(reader_header(exporter->reader), error);
    struct reply reply = {0};
    const Sheaf__Result *result = NULL;

    bool ok = plan && exporter_next(exporter, &result, error);
    while (ok && result) {
        if (result->index != reply.index || result->point_id != reply.point_id) {
            end_reply(&reply, exporter);
        }
        if (reply.result_count == 0) {
            begin_reply(&reply, exporter->reader, plan, result);
        }
        add_result(&reply, result);
        ok = exporter_next(exporter, &result, error);
    }

    end_reply(&reply, exporter);
    job_plan_free(plan);
    return ok;
}

const struct export_format export_openai = {
    .name = "openai",
    .needs_rows = true,
    .is_json = true,
    .write_job = write_job,
};
