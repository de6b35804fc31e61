/* Tokens span the joins between frame and text, so the cut is made in the text, which is then
 * tokenized whole. The model reads just what it would if the user had made the cut. */
#include "job/render/framed_text.h"

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/utf8.h"

/* Writes the prompt with at most `kept` bytes of its own text. */
static void write_cut(const struct framed_text *whole, enum truncation side, size_t kept,
                      struct buffer *out)
{
    const char *prompt = whole->text;
    size_t own_start = whole->before_bytes;
    size_t own_end = whole->size - whole->after_bytes;

    size_t start = side == TRUNCATE_LEFT ? own_end - kept : own_start;
    size_t end = start + kept;
    while (start < end && utf8_is_continuation(prompt[start])) {
        start++;
    }
    while (start < end && end < own_end && utf8_is_continuation(prompt[end])) {
        end--;
    }

    buffer_truncate(out, 0);
    buffer_append(out, prompt, own_start);
    buffer_append(out, prompt + start, end - start);
    buffer_append(out, prompt + own_end, whole->after_bytes);
}

bool framed_text_has_frame(const struct framed_text *prompt)
{
    return prompt->conversation || prompt->before_bytes + prompt->after_bytes > 0;
}

bool framed_text_encode(const struct job_models *models, const struct framed_text *prompt,
                        struct token_list *out, struct error *error)
{
    if (!prompt->conversation) {
        return tokenizer_encode_unframed(models->tokenizer, prompt->text, prompt->size, out, error);
    }
    if (!models->chat_template) {
        return error_set(error, ERROR_BAD_ROW, "%s", models->chat_fault.message);
    }

    struct buffer chat = {0};
    bool ok = conversation_render(prompt->conversation, models->chat_template, prompt->text,
                                  prompt->size, &chat, error) &&
              tokenizer_encode(models->tokenizer, buffer_string(&chat), chat.size, out, error);
    buffer_free(&chat);
    return ok;
}

bool framed_text_fit(const struct job_models *models, const struct framed_text *prompt,
                     enum truncation side, size_t room, struct token_list *tokens,
                     struct error *error)
{
    if (tokens->count <= room) {
        return true;
    }

    /* Sizes of own text. The search doubles upwards, so that a huge text costs little more. */
    size_t fits = 0;
    size_t too_long = prompt->size - prompt->before_bytes - prompt->after_bytes;
    struct buffer text = {0};
    struct token_list trial = {0};

    bool ok = true;
    while (ok && fits + 1 < too_long) {
        size_t kept = size_min((fits + too_long) / 2, 2 * fits + room + 1);
        write_cut(prompt, side, kept, &text);
        trial.count = 0;
        struct framed_text cut = {
            .text = text.data, .size = text.size, .conversation = prompt->conversation};
        ok = framed_text_encode(models, &cut, &trial, error);

        if (trial.count <= room) {
            fits = kept;
            tokens->count = 0;
            token_list_append(tokens, trial.ids, trial.count);
        } else {
            too_long = kept;
        }
    }
    buffer_free(&text);
    token_list_free(&trial);

    return ok && (fits > 0 || error_set(error, ERROR_PROMPT_TOO_LONG,
                                        "a prompt may have %zu tokens, and the text around the "
                                        "row's own leaves no room for it",
                                        room));
}
