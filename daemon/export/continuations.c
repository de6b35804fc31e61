/* Results as the rows of a prompt file, so that another job can score them. */
#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "daemon/export/export.h"
#include "daemon/export/members.h"

static void append_bytes(struct buffer *out, ProtobufCBinaryData bytes)
{
    json_append_string(out, bytes.len == 0 ? "" : (const char *)bytes.data, bytes.len);
}

static void append_ids(struct buffer *out, const int32_t *ids, size_t count)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < count; i++) {
        buffer_append_format(out, "%s%" PRId32, i > 0 ? "," : "", ids[i]);
    }
    buffer_append_byte(out, ']');
}

static void append_prompt(struct buffer *out, const Sheaf__Result *result)
{
    if (result->has_prompt) {
        buffer_append_string(out, "\"prompt\":");
        append_bytes(out, result->prompt);
    } else if (result->messages_json != NULL) {
        buffer_append_string(out, "\"messages\":");
        buffer_append_string(out, result->messages_json);
    } else {
        buffer_append_string(out, "\"prompt_token_ids\":");
        append_ids(out, result->prompt_token_ids, result->n_prompt_token_ids);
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
    buffer_append_string(out, "\"source\":{\"id\":");
    json_append_string(out, result->id, strlen(result->id));
    buffer_append_string(out, ",\"point\":");
    json_append_string(out, result->point, strlen(result->point));
    buffer_append_format(out, ",\"sample\":%" PRIu32 ",\"logprob\":", result->sample);
    json_append_double(out, result->logprob);
    buffer_append_format(out, ",\"meta\":%s}", result->meta_json ? result->meta_json : "{}");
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

    buffer_append_string(out, ",\"continuation\":");
    if (as_ids) {
        append_ids(out, result->token_ids, result->n_token_ids);
    } else {
        append_bytes(out, result->text);
    }

    buffer_append_byte(out, ',');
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
    .write_result = write_text,
};

const struct export_format export_continuation_ids = {
    .name = "continuation-ids",
    .write_result = write_ids,
};
