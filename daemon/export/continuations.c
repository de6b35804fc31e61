/* Results as the rows of a prompt file, so that another job can score them. */
#include <stdlib.h>

#include "base/json.h"
#include "daemon/export/export.h"
#include "daemon/export/fields.h"
#include "job/render/conversation.h"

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
    bool ok = conversation_read(seal, row, NULL, &conversation, error);
    if (ok) {
        put_value(out, "messages", conversation.messages);
    }
    if (json_object_size(conversation.kwargs) > 0) {
        put_value(out, "chat_template_kwargs", conversation.kwargs);
    }
    conversation_free(&conversation);
    return ok;
}

static bool append_input(struct buffer *out, const Sheaf__Seal *seal, const Sheaf__Row *row,
                         struct error *error)
{
    if (conversation_is_row(seal, row)) {
        return append_conversation(out, seal, row, error);
    }

    if (row->has_prompt) {
        fields_put_bytes(out, "prompt", row->prompt);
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

static bool write_row(struct exporter *exporter, const Sheaf__Result *result, bool as_ids,
                      struct error *error)
{
    struct buffer *out = &exporter->bytes;
    const struct reader *reader = exporter->reader;
    buffer_append_byte(out, '{');
    if (!append_input(out, reader_header(reader)->seal, reader_row(reader), error)) {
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
    for (const Sheaf__Result *result; exporter_next(exporter, &result, error);) {
        if (!result) {
            return true;
        }
        if (!result->error && !write_row(exporter, result, as_ids, error)) {
            return false;
        }
    }
    return false;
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
    .write_job = write_texts,
};

const struct export_format export_continuation_ids = {
    .name = "continuation-ids",
    .is_json = true,
    .write_job = write_ids,
};
