/* Generated text, for people to read. A lone result is just its text; several get headings. */
#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"
#include "job/render/conversation.h"
#include "results/export/export.h"

enum {
    HEADING_PROMPT_CHARACTERS = 60
};

/* Appends the first characters, on one line. */
static void append_excerpt(struct buffer *out, const char *bytes, size_t size)
{
    struct buffer text = {0};
    utf8_append_repaired(&text, bytes, size);

    size_t end = 0;
    for (size_t count = 0; end < text.size && count < HEADING_PROMPT_CHARACTERS; count++) {
        utf8_next(text.data, &end);
    }

    utf8_append_escaped(out, text.data, end, false);
    if (end < text.size) {
        buffer_append_string(out, "...");
    }
    buffer_free(&text);
}

static void append_name(struct buffer *out, const char *name)
{
    utf8_append_escaped(out, name, strlen(name), false);
}

static void append_heading(struct buffer *out, const Sheaf__JobHeader *header,
                           const Sheaf__Result *result)
{
    buffer_append_byte(out, '[');
    append_name(out, result->id);
    if (header->n_points > 1) {
        buffer_append_string(out, ", ");
        append_name(out, result->point);
    }
    if (header->totals->total > header->seal->row_count * header->n_points) {
        buffer_append_format(out, ", sample %" PRIu32, result->sample);
    }
    buffer_append_byte(out, ']');

    struct buffer subject = {0};
    if (result->messages_json != NULL) {
        conversation_append_question(&subject, result->messages_json);
    } else if (result->prompt.len > 0) {
        buffer_append(&subject, result->prompt.data, result->prompt.len);
    }
    if (subject.size > 0) {
        buffer_append_byte(out, ' ');
        append_excerpt(out, subject.data, subject.size);
    }
    buffer_free(&subject);
    buffer_append_byte(out, '\n');
}

static void append_total(struct buffer *out, const char *what, double logprob, size_t count)
{
    buffer_append_format(out, "%s: logprob %.4f over %zu token%s", what, logprob, count,
                         count == 1 ? "" : "s");
}

static void append_calls(struct buffer *out, const Sheaf__Result *result)
{
    for (size_t i = 0; i < result->n_tool_calls; i++) {
        const Sheaf__ToolCall *call = result->tool_calls[i];
        buffer_append_string(out, i > 0 || result->text.len > 0 ? "\ncall: " : "call: ");
        append_name(out, call->name ? call->name : "");
        buffer_append_byte(out, ' ');
        append_name(out, call->arguments_json ? call->arguments_json : "{}");
    }
}

/* What was scored is shown by its numbers, since its text is the user's own. */
static void append_output(struct buffer *out, const Sheaf__Result *result)
{
    bool has_output = result->continuation != NULL || result->n_token_ids > 0;
    if (result->n_prompt_logprobs > 0) {
        double sum = 0;
        for (size_t i = 1; i < result->n_prompt_logprobs; i++) {
            sum += result->prompt_logprobs[i];
        }
        append_total(out, "prompt", sum, result->n_prompt_logprobs - 1);
        buffer_append_string(out, has_output ? "\n" : "");
    }

    if (result->continuation != NULL) {
        append_total(out, "continuation", result->logprob, result->n_token_ids);
    } else if (result->has_reasoning && result->text.len == 0 &&
               result->reasoning_tokens == result->completion_tokens) {
        buffer_append_format(out, "(no answer after %" PRIu32 " tokens of thinking)",
                             result->reasoning_tokens);
    } else {
        utf8_append_escaped(out, (const char *)result->text.data, result->text.len, true);
        append_calls(out, result);
    }
}

static void write_result(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                         struct buffer *out)
{
    bool is_alone = header->totals->total == 1;
    if (!is_alone) {
        append_heading(out, header, result);
    }

    if (result->error == NULL) {
        append_output(out, result);
    } else {
        if (result->text.len > 0) {
            append_output(out, result);
            buffer_append_byte(out, '\n');
        }
        buffer_append_string(out, "error: ");
        append_name(out, result->error->message == NULL ? "" : result->error->message);
    }
    buffer_append_string(out, is_alone ? "\n" : "\n\n");
}

const struct export_format export_text = {
    .name = "text",
    .extensions = {".txt"},
    .options = EXPORT_FAILED | EXPORT_CUT,
    .write_result = write_result,
};
