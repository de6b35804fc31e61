#include "results/export/openai/reply.h"

#include <assert.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/models/model_roles.h"
#include "job/models/models.h"
#include "job/render/conversation.h"
#include "results/export/fields.h"

enum {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
};

static const struct reply_shape *const shapes[] = {
    &reply_shape_completion,
    &reply_shape_chat,
    &reply_shape_response,
};

/* A request is answered in the shape of its endpoint, and any other row by what it is. */
static const struct reply_shape *shape_for(const Sheaf__Seal *seal, const Sheaf__Row *row)
{
    for (size_t i = 0; row->request_url && i < ARRAY_LENGTH(shapes); i++) {
        if (strcmp(row->request_url, shapes[i]->url) == 0) {
            return shapes[i];
        }
    }
    return conversation_is_row(seal, row) ? &reply_shape_chat : &reply_shape_completion;
}

/* As other servers do, it calls a model with an adapter by the adapter's name. */
static void put_model(struct buffer *out, const Sheaf__Seal *seal, const Sheaf__Result *result)
{
    struct error ignored;
    const char *text = result->settings_json ? result->settings_json : "{}";
    json_t *settings = json_parse(text, strlen(text), JSON_ALLOW_NUL, &ignored);
    const char *adapter =
        json_string_value(json_object_get(settings, model_roles_setting(LANE_TARGET)));

    const char *model = result->model && !seal->model_is_adapter
                            ? result->model
                            : model_roles_label(seal->models[JOB_TARGET_MODEL]->name);
    fields_put_string(out, "model", adapter ? adapter : model);
    json_decref(settings);
}

static void begin_body(struct openai_reply *reply, const Sheaf__Seal *seal,
                       const struct reply_choice *first)
{
    const struct reply_shape *shape = reply->shape = shape_for(seal, first->row);
    struct buffer *out = &reply->start;
    buffer_append_format(out, "{\"id\":\"%s%s\"", shape->id_prefix, reply->id.digits);
    fields_put_string(out, "object", shape->object);
    fields_put_count(out, shape->time_key, reply->created);
    if (reply->model) {
        fields_put_string(out, "model", reply->model);
    } else {
        put_model(out, seal, first->result);
    }

    if (shape->put_members) {
        shape->put_members(out, first);
    }
    fields_put_json(out, shape->choices_key, "[");
}

/* A prompt counts once, however many samples it has. */
static void count_tokens(struct openai_reply *reply, const Sheaf__Result *result, bool is_first)
{
    if (is_first || result->index != reply->counted_row) {
        reply->usage.prompt_tokens += result->prompt_tokens;
        reply->counted_row = result->index;
    }
    reply->usage.completion_tokens += result->completion_tokens;
    reply->usage.reasoning_tokens += result->reasoning_tokens;
}

void openai_reply_add(struct openai_reply *reply, const Sheaf__Seal *seal, const Sheaf__Row *row,
                      const Sheaf__Result *result, uint64_t samples)
{
    bool is_first = reply->result_count++ == 0;
    if (reply->failure.size > 0) {
        return;
    }

    /* An incomplete result has both an error and its text. To a client it is one that was cut. */
    if (result->error && !result->has_text) {
        openai_append_error(&reply->failure, result->error->code, result->error->message);
        return;
    }

    struct reply_choice choice = {
        .row = row,
        .result = result,
        .index = row->prompt_number * samples + result->sample,
        .reply_id = reply->id.digits,
    };
    if (is_first) {
        begin_body(reply, seal, &choice);
    }
    reply->shape->add_choice(&reply->start, &choice);
    count_tokens(reply, result, is_first);
}

int openai_reply_status(const struct openai_reply *reply)
{
    return reply->failure.size > 0 ? STATUS_BAD_REQUEST : STATUS_OK;
}

void openai_reply_append_body(struct buffer *out, const struct openai_reply *reply)
{
    assert(reply->result_count > 0);
    if (reply->failure.size > 0) {
        buffer_append(out, reply->failure.data, reply->failure.size);
        return;
    }

    buffer_append(out, reply->start.data, reply->start.size);
    buffer_append_byte(out, ']');
    reply->shape->put_usage(out, reply->usage);
    buffer_append_byte(out, '}');
}

void openai_reply_free(struct openai_reply *reply)
{
    buffer_free(&reply->start);
    buffer_free(&reply->failure);
}

void openai_append_error(struct buffer *out, const char *code, const char *message)
{
    buffer_append_string(out, "{\"error\":{");
    fields_put_string(out, "message", message ? message : "");
    fields_put_string(out, "type", "invalid_request_error");
    fields_put_json(out, "param", "null");
    fields_put_string(out, "code", code);
    buffer_append_string(out, "}}");
}
