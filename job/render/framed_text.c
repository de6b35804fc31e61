/* Tokens span the joins between frame and text, so the cut is made in the text, which is then
 * tokenized whole. The model reads just what it would if the user had made the cut. */
#include "job/render/framed_text.h"

#include <string.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/utf8.h"
#include "model/tokenizer/escape.h"

/* Copies the frame of a text or of its mask, and between them its bytes [start, end). */
static const char *copy_cut(const struct framed_text *whole, const char *bytes, size_t start,
                            size_t end, struct buffer *out)
{
    buffer_truncate(out, 0);
    buffer_append(out, bytes, whole->before_bytes);
    buffer_append(out, bytes + start, end - start);
    buffer_append(out, bytes + whole->size - whole->after_bytes, whole->after_bytes);
    return buffer_string(out);
}

/* The prompt with at most `kept` bytes of its own text. It points into the two buffers. */
static struct framed_text cut(const struct framed_text *whole, enum truncation side, size_t kept,
                              struct buffer *text, struct buffer *mask)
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

    struct framed_text part = *whole;
    part.text = copy_cut(whole, prompt, start, end, text);
    part.size = text->size;
    part.is_data = whole->is_data ? copy_cut(whole, whole->is_data, start, end, mask) : NULL;
    return part;
}

bool framed_text_has_frame(const struct framed_text *prompt)
{
    return prompt->conversation || prompt->before_bytes + prompt->after_bytes > 0;
}

/* Escapes must change nothing in what a template writes, but for themselves. */
static bool check_escapes(const struct buffer *plain, const struct buffer *escaped,
                          struct error *error)
{
    struct buffer restored = {0};
    escape_undo(buffer_string(escaped), escaped->size, &restored);
    bool is_same = restored.size == plain->size &&
                   memcmp(buffer_string(&restored), buffer_string(plain), plain->size) == 0;
    buffer_free(&restored);
    return is_same || error_set(error, ERROR_BAD_ROW,
                                "the row spells a special token where the chat template cannot "
                                "keep it as text; --parse-special-tokens makes it that token");
}

/* `escaped` is the prompt's text, with its data escaped. */
static bool render_chat(const struct chat_template *template, const struct framed_text *prompt,
                        const struct buffer *escaped, struct buffer *out, struct error *error)
{
    const struct conversation *plain = prompt->conversation;
    const struct conversation *safe =
        prompt->escaped_conversation ? prompt->escaped_conversation : plain;
    if (!conversation_render(safe, template, buffer_string(escaped), escaped->size, out, error)) {
        return false;
    }
    if (escaped->size == prompt->size && json_equal(safe->messages, plain->messages) &&
        json_equal(safe->kwargs, plain->kwargs)) {
        return true;
    }

    struct buffer text = {0};
    bool ok = conversation_render(plain, template, prompt->text, prompt->size, &text, error) &&
              check_escapes(&text, out, error);
    buffer_free(&text);
    return ok;
}

bool framed_text_encode(const struct job_models *models, const struct framed_text *prompt,
                        struct token_list *out, struct error *error)
{
    if (prompt->conversation && !models->chat_template) {
        return error_set(error, ERROR_BAD_ROW, "%s", models->chat_fault.message);
    }

    const struct tokenizer *tokenizer = models->tokenizer;
    struct buffer text = {0};
    if (prompt->is_data) {
        escape_special_tokens(tokenizer, prompt->text, prompt->size, prompt->is_data, &text);
    } else {
        buffer_append(&text, prompt->text, prompt->size);
    }

    struct buffer chat = {0};
    bool ok = prompt->conversation
                  ? render_chat(models->chat_template, prompt, &text, &chat, error) &&
                        tokenizer_encode(tokenizer, buffer_string(&chat), chat.size, out, error)
                  : tokenizer_encode_unframed(tokenizer, text.data, text.size, out, error);
    buffer_free(&chat);
    buffer_free(&text);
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
    struct buffer mask = {0};
    struct token_list trial = {0};

    bool ok = true;
    while (ok && fits + 1 < too_long) {
        size_t kept = size_min((fits + too_long) / 2, 2 * fits + room + 1);
        struct framed_text part = cut(prompt, side, kept, &text, &mask);
        trial.count = 0;
        ok = framed_text_encode(models, &part, &trial, error);

        if (trial.count <= room) {
            fits = kept;
            tokens->count = 0;
            token_list_append(tokens, trial.ids, trial.count);
        } else {
            too_long = kept;
        }
    }
    buffer_free(&text);
    buffer_free(&mask);
    token_list_free(&trial);

    return ok && (fits > 0 || error_set(error, ERROR_PROMPT_TOO_LONG,
                                        "a prompt may have %zu tokens, and the text around the "
                                        "row's own leaves no room for it",
                                        room));
}
