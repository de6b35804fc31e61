#include "job/render/row_input.h"

#include "base/bounds.h"
#include "base/utf8.h"
#include "job/format.h"
#include "job/render/row_text.h"
#include "job/row.h"

static const char *text_of(ProtobufCBinaryData bytes)
{
    return bytes.len > 0 ? (const char *)bytes.data : "";
}

static bool is_data(const struct job_models *models, const Sheaf__Row *row,
                    const struct framed_text *text)
{
    bool is_in_template = text->conversation || row->n_field_bounds > 0;
    return row_text_has_data(models->seal) &&
           (is_in_template ||
            row_text_is_raw_data(models->seal, models->tokenizer, text->text, text->size));
}

static void read_prompt(const struct job_models *models, const Sheaf__Row *row,
                        struct row_input *out)
{
    struct framed_text *prompt = &out->prompt;
    const json_t *question = out->conversation.own_text;
    prompt->text = question ? json_string_value(question) : text_of(row->prompt);
    prompt->size = question ? json_string_length(question) : row->prompt.len;
    if (!row->messages_json) {
        prompt->before_bytes = row->frame_before_bytes;
        prompt->after_bytes = row->frame_after_bytes;
    }

    if (is_data(models, row, prompt)) {
        row_text_mask(row->messages_json ? NULL : row, prompt->size, &out->prompt_mask);
        prompt->is_data = buffer_string(&out->prompt_mask);
    }
}

/* It is framed and cut as a prompt is: in a conversation, it stands for the last user message. */
static bool read_negative(const struct job_models *models, const Sheaf__Row *row,
                          const struct settings *settings, struct row_input *out,
                          struct error *error)
{
    const struct buffer *setting = &settings->negative_prompt;
    struct framed_text negative = {
        .text = row->has_negative_prompt ? text_of(row->negative_prompt) : buffer_string(setting),
        .size = row->has_negative_prompt ? row->negative_prompt.len : setting->size,
        .conversation = out->prompt.conversation,
    };
    if (settings->guidance_scale == 1 || negative.size == 0) {
        return true;
    }
    if (negative.conversation && !negative.conversation->own_text) {
        return error_set(error, ERROR_BAD_ROW,
                         "negative_prompt stands for the last user message, and there is none");
    }

    bool is_from_row = row->has_negative_prompt || row_overrides(row, "negative_prompt");
    if (is_from_row && is_data(models, row, &negative)) {
        row_text_mask(NULL, negative.size, &out->negative_mask);
        negative.is_data = out->negative_mask.data;
    }
    out->negative = negative;
    return true;
}

bool row_input_gives_space(const Sheaf__Seal *seal, const char *prompt, size_t size)
{
    return !job_is_version_1(seal) && size > 1 && prompt[size - 1] == ' ';
}

/* A tokenizer puts a space with the word after it, so one that ends the prompt belongs to the text
 * that is scored after it. Returns whether it took one off. */
static bool take_final_space(const struct job_models *models, struct framed_text *prompt)
{
    if (prompt->conversation || !row_input_gives_space(models->seal, prompt->text, prompt->size)) {
        return false;
    }

    prompt->size--;
    prompt->after_bytes -= prompt->after_bytes > 0;
    prompt->before_bytes = size_min(prompt->before_bytes, prompt->size);
    return true;
}

static void read_continuation(const struct job_models *models, ProtobufCBinaryData given,
                              struct row_input *out)
{
    const char *text = text_of(given);
    if (given.len > 0 && text[0] != ' ' && take_final_space(models, &out->prompt)) {
        buffer_append_byte(&out->continuation, ' ');
    }

    enum escape_level level = out->prompt.is_data ? ESCAPE_TOKENS : ESCAPE_NOTHING;
    escape_text(models->tokenizer, level, text, given.len, NULL, &out->continuation);
}

bool row_input_options_lack_space(const struct text_list *options)
{
    for (size_t i = 0; i < options->count; i++) {
        if (options->texts[i].data[0] == ' ') {
            return false;
        }
    }
    return options->count > 0;
}

/* Rows that come over the network may hold anything. */
static bool check_text(ProtobufCBinaryData bytes, struct error *error)
{
    size_t valid = utf8_valid_prefix(text_of(bytes), bytes.len);
    return valid == bytes.len ||
           error_set(error, ERROR_BAD_INPUT, "invalid UTF-8 at byte %zu", valid + 1);
}

bool row_input_read(const struct job_models *models, const Sheaf__Row *row,
                    const struct settings *settings, struct row_input *out, struct error *error)
{
    ProtobufCBinaryData continuation =
        row->continuation ? row->continuation->text : (ProtobufCBinaryData){0};
    if (!check_text(row->prompt, error) || !check_text(row->negative_prompt, error) ||
        !check_text(continuation, error) || !conversation_check_decided(models->seal, row, error)) {
        return false;
    }
    if (conversation_is_row(models->seal, row)) {
        out->prompt.conversation = &out->conversation;
        if (!conversation_read(models->seal, row, &out->conversation, error)) {
            return false;
        }
    }

    read_prompt(models, row, out);
    read_continuation(models, continuation, out);
    out->options_take_space =
        row_input_options_lack_space(&settings->choice) && take_final_space(models, &out->prompt);
    return read_negative(models, row, settings, out, error);
}

void row_input_free(struct row_input *input)
{
    conversation_free(&input->conversation);
    buffer_free(&input->continuation);
    buffer_free(&input->prompt_mask);
    buffer_free(&input->negative_mask);
}
