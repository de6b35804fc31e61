/* Results as the rows of a prompt file, so that another job can score them. */
#include <string.h>

#include "daemon/export/export.h"
#include "daemon/export/fields.h"
#include "daemon/export/members.h"

static void append_prompt(struct buffer *out, const Sheaf__Result *result)
{
    if (result->has_prompt) {
        fields_put_bytes(out, "prompt", result->prompt);
    } else if (result->messages_json != NULL) {
        fields_put_json(out, "messages", result->messages_json);
    } else {
        fields_put_ids(out, "prompt_token_ids", result->prompt_token_ids,
                       result->n_prompt_token_ids);
    }
}

/* A conversation's own chat_template_kwargs come back among its data, and shape its prompt. */
static void append_chat_kwargs(struct buffer *out, const char *meta_json)
{
    static const char name[] = "\"chat_template_kwargs\"";
    struct member member;
    while (meta_json != NULL && member_next(&meta_json, &member)) {
        if (member.name.size == strlen(name) && memcmp(member.name.text, name, strlen(name)) == 0) {
            buffer_append_format(out, ",%s:", name);
            buffer_append(out, member.value.text, member.value.size);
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

static void write_row(const Sheaf__JobHeader *header, const Sheaf__Result *result, bool as_ids,
                      struct buffer *out)
{
    if (result->error != NULL) {
        return;
    }

    buffer_append_byte(out, '{');
    append_prompt(out, result);
    if (result->messages_json != NULL || header->seal->chat != NULL) {
        append_chat_kwargs(out, result->meta_json);
    }

    if (as_ids) {
        fields_put_ids(out, "continuation", result->token_ids, result->n_token_ids);
    } else {
        fields_put_bytes(out, "continuation", result->text);
    }

    append_source(out, result);
    buffer_append_string(out, "}\n");
}

static void write_text(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                       struct buffer *out)
{
    write_row(header, result, false, out);
}

static void write_ids(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                      struct buffer *out)
{
    write_row(header, result, true, out);
}

const struct export_format export_continuations = {
    .name = "continuations",
    .is_json = true,
    .write_result = write_text,
};

const struct export_format export_continuation_ids = {
    .name = "continuation-ids",
    .is_json = true,
    .write_result = write_ids,
};
