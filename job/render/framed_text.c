/* Tokens span the joins between frame and text, so the cut is made in the text, which is then
 * tokenized whole. The model reads just what it would if the user had made the cut. */
#include "job/render/framed_text.h"

#include <string.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/utf8.h"
#include "job/render/row_text.h"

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

static void escape_own(const struct job_models *models, const struct framed_text *prompt,
                       enum escape_level level, struct buffer *out)
{
    escape_text(models->tokenizer, prompt->is_data ? level : ESCAPE_NOTHING, prompt->text,
                prompt->size, prompt->is_data, out);
}

/* Renders the conversation at each of the first `count` levels of escaping. */
static bool render_levels(const struct job_models *models, const struct framed_text *prompt,
                          size_t count, struct buffer *texts, struct error *error)
{
    const struct chat_template *template = prompt->conversation->has_tools
                                               ? chat_template_for_tools(models->chat_template)
                                               : models->chat_template;
    json_t *previous = NULL;
    bool ok = true;
    for (enum escape_level level = 0; ok && level < count; level++) {
        struct buffer question = {0};
        escape_own(models, prompt, level, &question);
        json_t *whole =
            conversation_assemble(prompt->conversation, models->tokenizer, level, &question);
        buffer_free(&question);

        if (previous && json_equal(previous, whole)) {
            buffer_append(&texts[level], buffer_string(&texts[level - 1]), texts[level - 1].size);
        } else {
            ok = chat_template_render(template, json_object_get(whole, "messages"),
                                      json_object_get(whole, "kwargs"), &texts[level], error);
        }
        json_decref(previous);
        previous = whole;
    }
    json_decref(previous);
    return ok;
}

/* A template may edit a row's text. It must carry escapes through unchanged, and must not join
 * pieces of the text into a special token. */
static bool check_escapes(const struct tokenizer *tokenizer,
                          const struct buffer texts[ESCAPE_LEVEL_COUNT], struct error *error)
{
    const struct buffer *plain = &texts[ESCAPE_NOTHING];
    const struct buffer *escaped = &texts[ESCAPE_TOKENS];
    const struct buffer *strict = &texts[ESCAPE_STARTS];

    struct buffer restored = {0};
    escape_undo(buffer_string(escaped), escaped->size, &restored);
    bool is_same = restored.size == plain->size &&
                   memcmp(buffer_string(&restored), buffer_string(plain), plain->size) == 0;
    buffer_free(&restored);

    bool gains_token = escape_count_special_tokens(tokenizer, escaped->data, escaped->size) >
                       escape_count_special_tokens(tokenizer, strict->data, strict->size);
    return (is_same && !gains_token) ||
           error_set(error, ERROR_BAD_ROW,
                     "the row spells a special token where the chat template cannot keep it as "
                     "text; --parse-special-tokens makes it that token");
}

static bool encode_chat(const struct job_models *models, const struct framed_text *prompt,
                        struct token_list *out, struct error *error)
{
    if (!models->chat_template) {
        return error_set(error, ERROR_BAD_ROW, "%s", models->chat_fault.message);
    }

    bool has_data = row_text_has_data(models->seal);
    struct buffer texts[ESCAPE_LEVEL_COUNT] = {0};
    const struct buffer *text = &texts[has_data ? ESCAPE_TOKENS : ESCAPE_NOTHING];
    bool ok = render_levels(models, prompt, has_data ? ESCAPE_LEVEL_COUNT : 1, texts, error) &&
              (!has_data || check_escapes(models->tokenizer, texts, error)) &&
              tokenizer_encode(models->tokenizer, buffer_string(text), text->size, out, error);

    for (size_t i = 0; i < ESCAPE_LEVEL_COUNT; i++) {
        buffer_free(&texts[i]);
    }
    return ok;
}

bool framed_text_encode(const struct job_models *models, const struct framed_text *prompt,
                        struct token_list *out, struct error *error)
{
    if (prompt->conversation) {
        return encode_chat(models, prompt, out, error);
    }

    struct buffer text = {0};
    escape_own(models, prompt, ESCAPE_TOKENS, &text);
    bool ok = tokenizer_encode_unframed(models->tokenizer, text.data, text.size, out, error);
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
    struct token_list attempt = {0};

    bool ok = true;
    while (ok && fits + 1 < too_long) {
        size_t kept = size_min((fits + too_long) / 2, 2 * fits + room + 1);
        struct framed_text part = cut(prompt, side, kept, &text, &mask);
        attempt.count = 0;
        ok = framed_text_encode(models, &part, &attempt, error);

        if (attempt.count <= room) {
            fits = kept;
            tokens->count = 0;
            token_list_append(tokens, attempt.ids, attempt.count);
        } else {
            too_long = kept;
        }
    }
    buffer_free(&text);
    buffer_free(&mask);
    token_list_free(&attempt);

    return ok && (fits > 0 || error_set(error, ERROR_PROMPT_TOO_LONG,
                                        "a prompt may have %zu tokens, and the text around the "
                                        "row's own leaves no room for it",
                                        room));
}
