/* Results as the rows of a prompt file, so that another job can score them. */
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/models/thinking.h"
#include "job/plan.h"
#include "job/render/conversation.h"
#include "job/render/effort.h"
#include "job/render/row_input.h"
#include "results/export/export.h"
#include "results/export/field_list.h"
#include "results/export/fields.h"
#include "text/chat/messages.h"

static void put_value(struct buffer *out, const char *name, const json_t *value)
{
    char *text = json_to_text(value);
    fields_put_json(out, name, text);
    free(text);
}

static bool add_effort(const Sheaf__Seal *seal, const Sheaf__Result *result,
                       struct conversation *conversation, struct error *error)
{
    static const char *const names[] = {"reasoning_effort", "thinking_budget"};
    json_t *given =
        json_loads(result->settings_json ? result->settings_json : "{}", JSON_ALLOW_NUL, NULL);
    struct settings settings;
    settings_init(&settings);

    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LENGTH(names); i++) {
        const json_t *value = json_object_get(given, names[i]);
        ok = !value || settings_set(&settings, names[i], value, error);
    }
    ok = ok && effort_apply(seal, &settings, conversation, error);
    settings_free(&settings);
    json_decref(given);
    return ok;
}

/* What the message that was being continued holds of the thinking. */
static void append_begun_thinking(struct buffer *out, const Sheaf__Seal *seal,
                                  const json_t *message)
{
    const char *open = job_thinking_of(seal)->open;
    const char *content = json_string_value(json_object_get(message, "content"));
    const char *opened = open && content ? strstr(content, open) : NULL;
    const char *begun = opened ? opened + strlen(open)
                               : json_string_value(json_object_get(message, "reasoning_content"));
    buffer_append_string(out, begun ? begun : "");
}

/* The answer continues a reply that holds the thinking, which each template writes its own way. */
static void add_thinking(const Sheaf__Seal *seal, const Sheaf__Result *result,
                         struct conversation *conversation)
{
    struct buffer thinking = {0};
    json_t *messages = conversation->messages;
    if (conversation_continues(conversation)) {
        size_t last = json_array_size(messages) - 1;
        append_begun_thinking(&thinking, seal, json_array_get(messages, last));
        json_array_remove(messages, last);
    }
    utf8_append_repaired(&thinking, (const char *)result->reasoning.data, result->reasoning.len);

    json_t *reply = chat_message_create("assistant", json_string(""));
    json_object_set_new(reply, "reasoning_content",
                        json_stringn(buffer_string(&thinking), thinking.size));
    json_array_append_new(messages, reply);
    buffer_free(&thinking);

    json_t *kwargs =
        json_pack("{sbsb}", "continue_final_message", true, "add_generation_prompt", false);
    json_object_update_missing(kwargs, conversation->kwargs);
    json_decref(conversation->kwargs);
    conversation->kwargs = kwargs;
}

/* With what the job added to it, so that the other job needs no flags to read the same. */
static bool append_conversation(struct exporter *exporter, const Sheaf__Result *result, bool as_ids,
                                struct error *error)
{
    struct buffer *out = &exporter->bytes;
    const Sheaf__Seal *seal = reader_seal(exporter->reader);
    struct conversation conversation = {0};
    bool ok = conversation_read(seal, reader_row(exporter->reader), &conversation, error) &&
              add_effort(seal, result, &conversation, error);
    if (ok && result->has_reasoning && !as_ids) {
        add_thinking(seal, result, &conversation);
    }

    json_t *whole = ok ? conversation_assemble(&conversation, NULL, ESCAPE_NOTHING, NULL) : NULL;
    if (whole) {
        put_value(out, "messages", json_object_get(whole, "messages"));
    }
    if (json_object_size(json_object_get(whole, "kwargs")) > 0) {
        put_value(out, "chat_template_kwargs", json_object_get(whole, "kwargs"));
    }
    json_decref(whole);
    conversation_free(&conversation);
    return ok;
}

/* The tokens of a chosen option may hold the space with which the prompt ended. */
static bool option_took_space(const struct reader *reader, const struct job_plan *plan,
                              const Sheaf__Result *result)
{
    const Sheaf__Seal *seal = reader_seal(reader);
    if (result->n_choice_probs == 0 ||
        !row_input_gives_space(seal, (const char *)result->prompt.data, result->prompt.len)) {
        return false;
    }

    struct settings settings;
    struct error ignored;
    bool took =
        job_plan_settings(plan, result->point_id, reader_row(reader), &settings, &ignored) &&
        row_input_options_lack_space(&settings.choice);
    settings_free(&settings);
    return took;
}

/* The first `size` bytes of the prompt, and which of them came from the row's fields. */
static void append_prompt(struct buffer *out, const Sheaf__Row *row, size_t size)
{
    fields_put_bytes(out, "prompt", (ProtobufCBinaryData){size, row->prompt.data});

    json_t *bounds = json_array();
    for (size_t i = 0; i < row->n_field_bounds; i++) {
        json_array_append_new(bounds,
                              json_integer((json_int_t)size_min(row->field_bounds[i], size)));
    }
    if (row->n_field_bounds > 0) {
        put_value(out, "prompt_data_bounds", bounds);
    }
    json_decref(bounds);
}

static bool append_input(struct exporter *exporter, const struct job_plan *plan,
                         const Sheaf__Result *result, bool as_ids, struct error *error)
{
    const Sheaf__Seal *seal = reader_seal(exporter->reader);
    const Sheaf__Row *row = reader_row(exporter->reader);
    if (conversation_is_row(seal, row)) {
        return append_conversation(exporter, result, as_ids, error);
    }

    struct buffer *out = &exporter->bytes;
    size_t prompt_size =
        result->prompt.len - (as_ids && option_took_space(exporter->reader, plan, result));
    if (row->has_prompt) {
        append_prompt(out, row, prompt_size);
    } else {
        fields_put_ids(out, "prompt_token_ids", row->prompt_token_ids, row->n_prompt_token_ids);
    }
    return true;
}

/* The prompt of a conversation depends on these. */
static void append_tools(struct buffer *out, const Sheaf__Result *result)
{
    static const char *const names[] = {"tools", "tool_choice"};
    for (size_t i = 0; result->settings_json && i < ARRAY_LENGTH(names); i++) {
        struct json_span value = field_list_find(result->settings_json, names[i]);
        if (value.size > 0) {
            fields_put_key(out, names[i]);
            buffer_append(out, value.text, value.size);
        }
    }
}

/* An id may have several results, so the rows go by their numbers, and this says whose they are. */
static void append_source(struct buffer *out, const Sheaf__Result *result)
{
    fields_put_json(out, "source", "{");
    fields_put_string(out, "id", result->id);
    fields_put_string(out, "point", result->point);
    fields_put_count(out, "sample", result->sample);
    fields_put_double(out, "logprob", result->logprob);
    fields_put_json(out, "meta", result->meta_json ? result->meta_json : "{}");
    buffer_append_byte(out, '}');
}

static bool write_row(struct exporter *exporter, const struct job_plan *plan,
                      const Sheaf__Result *result, bool as_ids, struct error *error)
{
    struct buffer *out = &exporter->bytes;
    buffer_append_byte(out, '{');
    if (!append_input(exporter, plan, result, as_ids, error)) {
        return false;
    }

    if (as_ids) {
        fields_put_ids(out, "continuation", result->token_ids, result->n_token_ids);
    } else {
        fields_put_bytes(out, "continuation", result->text);
    }

    append_tools(out, result);
    append_source(out, result);
    buffer_append_string(out, "}\n");
    return true;
}

static bool write_rows(struct exporter *exporter, bool as_ids, struct error *error)
{
    struct job_plan *plan = job_plan_create(reader_header(exporter->reader), error);
    const Sheaf__Result *result = NULL;
    bool ok = plan && exporter_next(exporter, &result, error);
    while (ok && result) {
        ok = (result->error || write_row(exporter, plan, result, as_ids, error)) &&
             exporter_next(exporter, &result, error);
    }
    job_plan_free(plan);
    return ok;
}

static bool write_texts(struct exporter *exporter, struct error *error)
{
    return write_rows(exporter, false, error);
}

static bool write_ids(struct exporter *exporter, struct error *error)
{
    return write_rows(exporter, true, error);
}

const struct export_format export_continuations = {
    .name = "continuations",
    .is_json = true,
    .needs_rows = true,
    .write_job = write_texts,
};

const struct export_format export_continuation_ids = {
    .name = "continuation-ids",
    .is_json = true,
    .needs_rows = true,
    .write_job = write_ids,
};
