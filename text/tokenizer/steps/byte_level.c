/* Byte-level BPE (Radford et al., 2019). Every byte is spelled as one visible character, so that
 * 256 symbols cover any text. The visible bytes of Latin-1 stand for themselves, and the other 68
 * are moved, in order, to U+0100 and up. */
#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/steps/step.h"

#define GPT2_WORDS                                                                                 \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

enum {
    LONGEST_SPELLING_BYTES = 2,
    NOT_A_BYTE = -1,
};

static const struct {
    int32_t first_byte;
    int32_t count;
    int32_t first_character;
} moved[] = {
    {0x00, 33, 0x100}, /* controls and the space */
    {0x7F, 34, 0x121}, /* delete, more controls and the no-break space */
    {0xAD, 1, 0x143},  /* the soft hyphen */
};

struct byte_level {
    bool add_prefix_space;
    struct pattern *words; /* NULL when the text is not split */
};

static int32_t character_of_byte(int32_t byte)
{
    for (size_t i = 0; i < ARRAY_LENGTH(moved); i++) {
        int32_t index = byte - moved[i].first_byte;
        if (index >= 0 && index < moved[i].count) {
            return moved[i].first_character + index;
        }
    }
    return byte;
}

static int32_t byte_of_character(int32_t character)
{
    for (size_t i = 0; i < ARRAY_LENGTH(moved); i++) {
        int32_t index = character - moved[i].first_character;
        if (index >= 0 && index < moved[i].count) {
            return moved[i].first_byte + index;
        }
    }

    bool stands_for_itself = character <= UINT8_MAX && character_of_byte(character) == character;
    return stands_for_itself ? character : NOT_A_BYTE;
}

static void destroy(void *state)
{
    struct byte_level *level = state;
    pattern_free(level->words);
    free(level);
}

static void *create(const json_t *config, struct error *error)
{
    struct byte_level level = {.add_prefix_space = true};
    bool use_regex = true;
    if (!field_flag(config, "add_prefix_space", &level.add_prefix_space, error) ||
        !field_flag(config, "use_regex", &use_regex, error)) {
        return NULL;
    }

    if (use_regex) {
        level.words = pattern_compile(GPT2_WORDS, error);
        if (level.words == NULL) {
            return NULL;
        }
    }
    return memory_copy(&level, sizeof level);
}

static void push_spelled(struct pieces *out, struct piece word)
{
    size_t start = out->bytes.size;
    uint8_t *spelling = (uint8_t *)buffer_extend(&out->bytes, word.size * LONGEST_SPELLING_BYTES);

    size_t size = 0;
    for (size_t i = 0; i < word.size; i++) {
        int32_t character = character_of_byte((uint8_t)word.bytes[i]);
        size += (size_t)utf8proc_encode_char(character, spelling + size);
    }

    buffer_truncate(&out->bytes, start + size);
    pieces_close(out);
}

static bool pre_tokenize(const struct step_call *call)
{
    const struct byte_level *level = call->state;
    struct buffer prefixed = {0};
    struct pieces words = {0};

    bool ok = true;
    for (size_t i = 0; ok && i < call->in->count; i++) {
        struct piece text = pieces_get(call->in, i);
        if (level->add_prefix_space && text.size > 0 && text.bytes[0] != ' ') {
            buffer_truncate(&prefixed, 0);
            buffer_append_byte(&prefixed, ' ');
            buffer_append(&prefixed, text.bytes, text.size);
            text = (struct piece){prefixed.data, prefixed.size};
        }

        if (level->words != NULL) {
            ok = pattern_split(level->words, text, &words, call->error);
        } else {
            pieces_push(&words, text);
        }
    }

    for (size_t i = 0; ok && i < words.count; i++) {
        push_spelled(call->out, pieces_get(&words, i));
    }

    pieces_free(&words);
    buffer_free(&prefixed);
    return ok;
}

/* A token with a character outside the alphabet, as an added token may have, is kept as it is. */
static void append_unspelled(struct buffer *out, struct piece token)
{
    size_t start = out->size;
    for (size_t offset = 0; offset < token.size;) {
        int32_t byte = byte_of_character(utf8_next(token.bytes, &offset));
        if (byte == NOT_A_BYTE) {
            buffer_truncate(out, start);
            buffer_append(out, token.bytes, token.size);
            return;
        }
        buffer_append_byte(out, (char)byte);
    }
}

static bool decode(const struct step_call *call)
{
    for (size_t i = 0; i < call->in->count; i++) {
        struct piece token = pieces_get(call->in, i);
        if (utf8_is_valid(token.bytes, token.size)) {
            append_unspelled(&call->out->bytes, token);
        } else {
            /* An earlier decoder has already made bytes of it. */
            buffer_append(&call->out->bytes, token.bytes, token.size);
        }
    }
    pieces_close(call->out);
    return true;
}

const struct step_kind pre_tokenizer_byte_level = {
    .role = STAGE_PRE_TOKENIZER,
    .type = "ByteLevel",
    .create = create,
    .destroy = destroy,
    .apply = pre_tokenize,
};

const struct step_kind decoder_byte_level = {
    .role = STAGE_DECODER,
    .type = "ByteLevel",
    .apply = decode,
};
