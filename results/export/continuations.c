/* Results as the rows of a prompt file, so that another job can score them. */
#include <stdlib.h>

#include "base/bounds.h"
#include "base/json.h"
#include "job/plan.h"
#include "job/render/conversation.h"
#include "job/render/row_input.h"
#include "results/export/export.h"
#include "results/export/fields.h"

static void put_value(struct buffer *out, const char *name, const json_t *value)
{
    char *text = json_to_text(value);
    fields_put_json(out, name, text);
    free(text);
}

/* With what the job added to it, so that the other job needs no flags to read the same. */
static bool append_conversation(struct buffer *out, const Sheaf__Seal *seal, const Sheaf__Row *row,
                                struct error *error)
{
    struct conversation conversation = {0};
    bool ok = conversation_read(seal, row, &conversation, error);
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
    const Sheaf__Seal *seal = reader_header(reader)->seal;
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

static bool append_input(struct buffer *out, const Sheaf__Seal *seal, const Sheaf__Row *row,
                         size_t prompt_size, struct error *error)
{
    if (conversation_is_row(seal, row)) {
        return append_conversation(out, seal, row, error);
    }

    if (row->has_prompt) {
        append_prompt(out, row, prompt_size);
    } else {
        fields_put_ids(out, "prompt_token_ids", row->prompt_token_ids, row->n_prompt_token_ids);
    }
    return true;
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
    const struct reader *reader = exporter->reader;
    buffer_append_byte(out, '{');
    const Sheaf__Seal *seal = reader_header(reader)->seal;
    size_t prompt_size = result->prompt.len - (as_ids && option_took_space(reader, plan, result));
    if (!append_input(out, seal, reader_row(reader), prompt_size, error)) {
        return false;
    }

    if (as_ids) {
        fields_put_ids(out, "continuation", result->token_ids, result->n_token_ids);
    } else {
        fields_put_bytes(out, "continuation", result->text);
    }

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
