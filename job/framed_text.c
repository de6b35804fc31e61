/* Tokens span the joins between frame and text, so the cut is made in the text, which is then
 * tokenized whole. The model reads just what it would if the user had made the cut. */
#include "job/framed_text.h"

#include "base/bounds.h"
#include "base/buffer.h"

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* Writes the prompt with at most `kept` bytes of its own text. */
static void write_cut(const Sheaf__Row *row, enum truncation side, size_t kept, struct buffer *out)
{
    const char *prompt = (const char *)row->prompt.data;
    size_t own_start = row->frame_before_bytes;
    size_t own_end = row->prompt.len - row->frame_after_bytes;

    size_t start = side == TRUNCATE_LEFT ? own_end - kept : own_start;
    size_t end = start + kept;
    while (start < end && continues_character(prompt[start])) {
        start++;
    }
    while (start < end && end < own_end && continues_character(prompt[end])) {
        end--;
    }

    buffer_truncate(out, 0);
    buffer_append(out, prompt, own_start);
    buffer_append(out, prompt + start, end - start);
    buffer_append(out, prompt + own_end, row->frame_after_bytes);
}

bool framed_text_fit(const struct tokenizer *tokenizer, const Sheaf__Row *row, enum truncation side,
                     size_t room, struct token_list *tokens, struct error *error)
{
    if (tokens->count <= room) {
        return true;
    }

    /* Sizes of own text. The search doubles upwards, so that a huge text costs little more. */
    size_t fits = 0;
    size_t too_long = row->prompt.len - row->frame_before_bytes - row->frame_after_bytes;
    struct buffer text = {0};
    struct token_list trial = {0};

    bool ok = true;
    while (ok && fits + 1 < too_long) {
        size_t kept = size_min((fits + too_long) / 2, 2 * fits + room + 1);
        write_cut(row, side, kept, &text);
        trial.count = 0;
        ok = tokenizer_encode(tokenizer, text.data, text.size, &trial, error);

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
