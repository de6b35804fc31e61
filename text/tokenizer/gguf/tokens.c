#include "text/tokenizer/gguf/tokens.h"

#include <stdio.h>
#include <string.h>

#include "base/json_check.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "text/tokenizer/field.h"
#include "text/tokenizer/llama_class.h"

/* SentencePiece's numbers. */
enum token_type {
    TYPE_NORMAL = 1,
    TYPE_UNKNOWN,
    TYPE_CONTROL,
    TYPE_USER_DEFINED,
    TYPE_UNUSED,
    TYPE_BYTE,
};

static const struct {
    const char *name;
    const char *key;
} named_ids[] = {
    {"bos_token", GGUF_KEY("bos_token_id")},       {"eos_token", GGUF_KEY("eos_token_id")},
    {"unk_token", GGUF_KEY("unknown_token_id")},   {"pad_token", GGUF_KEY("padding_token_id")},
    {"sep_token", GGUF_KEY("seperator_token_id")}, /* so spelled */
    {"mask_token", GGUF_KEY("mask_token_id")},
};

/* The converter marks these of Gemma 4 as ordinary, so that llama.cpp prints them. */
static const char *const gemma4_specials[] = {
    "<|channel>",       "<channel|>",       "<|tool_call>", "<tool_call|>",
    "<|tool_response>", "<tool_response|>", "<|\"|>",       NULL,
};

static const char *const phi3_unstripped[] = {"<unk>", "<s>", "<|endoftext|>", "<|endofprompt|>",
                                              NULL};

enum {
    PHI4_SEPARATOR_ID = 100266
};

static json_int_t type_of(const struct gguf_tokens *tokens, size_t id)
{
    return tokens->types != NULL ? json_integer_value(json_array_get(tokens->types, id))
                                 : TYPE_NORMAL;
}

static struct piece spelling_of(const struct gguf_tokens *tokens, size_t id)
{
    return field_piece(json_array_get(tokens->spellings, id));
}

bool gguf_tokens_read(const json_t *metadata, struct gguf_tokens *tokens, struct error *error)
{
    tokens->metadata = metadata;
    tokens->spellings = json_object_get(metadata, GGUF_KEY("tokens"));
    tokens->types = json_object_get(metadata, GGUF_KEY("token_type"));

    size_t count = json_array_size(tokens->spellings);
    if (count == 0) {
        return error_set(error, ERROR_BAD_INPUT, GGUF_KEY("tokens") " must list the tokens");
    }

    for (size_t id = 0; id < count; id++) {
        struct piece spelling = spelling_of(tokens, id);
        if (spelling.bytes == NULL || !utf8_is_valid(spelling.bytes, spelling.size)) {
            return error_set(error, ERROR_BAD_INPUT, GGUF_KEY("tokens") ": token %zu is not UTF-8",
                             id);
        }
        if (type_of(tokens, id) < TYPE_NORMAL || type_of(tokens, id) > TYPE_BYTE) {
            return error_set(error, ERROR_BAD_INPUT,
                             GGUF_KEY("token_type") ": token %zu has no type from %d to %d", id,
                             TYPE_NORMAL, TYPE_BYTE);
        }
    }
    return true;
}

bool gguf_tokens_is_no_id(const json_t *id)
{
    return id == NULL || json_integer_value(id) == -1 || json_integer_value(id) == UINT32_MAX;
}

json_t *gguf_tokens_named(const struct gguf_tokens *tokens, struct error *error)
{
    json_t *named = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(named_ids); i++) {
        const json_t *id = json_object_get(tokens->metadata, named_ids[i].key);
        if (gguf_tokens_is_no_id(id)) {
            continue;
        }

        json_t *spelling = json_array_get(tokens->spellings, (size_t)json_integer_value(id));
        if (!json_is_integer(id) || spelling == NULL) {
            error_set(error, ERROR_BAD_INPUT, "%s must be a token id, from 0 to %zu",
                      named_ids[i].key, json_array_size(tokens->spellings) - 1);
            json_decref(named);
            return NULL;
        }
        json_object_set_new(named, named_ids[i].name, json_copy(spelling));
    }
    return named;
}

bool gguf_tokens_is_normal(const struct gguf_tokens *tokens, size_t id)
{
    return type_of(tokens, id) == TYPE_NORMAL;
}

static bool is_added(const struct gguf_tokens *tokens, size_t id)
{
    json_int_t type = type_of(tokens, id);
    return type == TYPE_UNKNOWN || type == TYPE_CONTROL || type == TYPE_USER_DEFINED;
}

/* The converter invents a token for each row of the embedding that has none. Its older versions
 * gave these other types than "unused". */
static bool is_padding(const struct gguf_tokens *tokens, size_t id)
{
    if (gguf_tokens_is_normal(tokens, id)) {
        return false;
    }

    char padding[32];
    snprintf(padding, sizeof padding, "[PAD%zu]", id);
    return strcmp(spelling_of(tokens, id).bytes, padding) == 0;
}

static bool is_listed(const char *const *list, const char *spelling)
{
    for (; *list != NULL; list++) {
        if (strcmp(*list, spelling) == 0) {
            return true;
        }
    }
    return false;
}

/* As in transformers, a token that has a name is special. */
static bool is_special(const struct gguf_tokens *tokens, size_t id)
{
    for (size_t i = 0; i < ARRAY_LENGTH(named_ids); i++) {
        const json_t *named = json_object_get(tokens->metadata, named_ids[i].key);
        if (named != NULL && (size_t)json_integer_value(named) == id) {
            return true;
        }
    }
    return type_of(tokens, id) != TYPE_USER_DEFINED ||
           is_listed(gemma4_specials, spelling_of(tokens, id).bytes);
}

/* The added tokens of the Phi models swallow spaces, which no key records: Phi-4's on both sides,
 * and most of the others' after them. */
static void add_stripping(const struct gguf_tokens *tokens, struct piece spelling, json_t *entry)
{
    bool is_phi4 = json_is_text(json_array_get(tokens->spellings, PHI4_SEPARATOR_ID), "<|im_sep|>");
    bool is_phi3 = json_is_text(json_object_get(tokens->metadata, GGUF_ARCHITECTURE_KEY), "phi3");

    bool before = is_phi4 && spelling.bytes[0] == '<';
    bool after = is_phi4 ? before : is_phi3 && !is_listed(phi3_unstripped, spelling.bytes);
    json_object_set_new(entry, "lstrip", json_boolean(before));
    json_object_set_new(entry, "rstrip", json_boolean(after));
}

static bool add_spelling(json_t *vocab, struct piece spelling, size_t id, struct error *error)
{
    const json_t *earlier = json_object_getn(vocab, spelling.bytes, spelling.size);
    if (earlier != NULL) {
        return error_set(error, ERROR_BAD_INPUT,
                         GGUF_KEY("tokens") ": tokens %lld and %zu are both \"%.100s\"",
                         json_integer_value(earlier), id, spelling.bytes);
    }
    json_object_setn_new_nocheck(vocab, spelling.bytes, spelling.size,
                                 json_integer((json_int_t)id));
    return true;
}

/* The converter writes the marks of an added token as spaces. This gives them back to a run, in
 * `marks`, unless the vocabulary shows that it was of spaces all along. */
static bool restore_marks(struct piece spelling, const json_t *vocab, struct buffer *marks)
{
    if (strspn(spelling.bytes, " ") != spelling.size) {
        return false;
    }

    for (size_t i = 0; i < spelling.size; i++) {
        buffer_append_string(marks, SPACE_MARK);
    }
    return json_object_getn(vocab, marks->data, marks->size) == NULL;
}

static bool add_added_token(const struct gguf_tokens *tokens, size_t id,
                            enum gguf_alphabet alphabet, json_t *vocab, json_t *added,
                            struct error *error)
{
    struct piece spelling = spelling_of(tokens, id);
    struct buffer marks = {0};
    bool is_run = alphabet == GGUF_MARKS && restore_marks(spelling, vocab, &marks);
    if (is_run) {
        spelling = (struct piece){buffer_string(&marks), marks.size};
    }

    /* Copies of Phi-4 make the bytes of U+FFFD their unknown token. The converter decodes it, but
     * the merges keep its spelling. */
    if (alphabet == GGUF_BYTE_LEVEL && strcmp(spelling.bytes, "\uFFFD") == 0) {
        static const char bytes[] = "\u00EF\u00BF\u00BD";
        spelling = (struct piece){bytes, sizeof bytes - 1};
    }

    json_t *entry = json_pack("{ss% sb sb}", "content", spelling.bytes, spelling.size, "special",
                              is_special(tokens, id), "normalized", is_run);
    add_stripping(tokens, spelling, entry);
    json_array_append_new(added, entry);

    bool ok = add_spelling(vocab, spelling, id, error);
    buffer_free(&marks);
    return ok;
}

static bool exists(const struct gguf_tokens *tokens, size_t id)
{
    return spelling_of(tokens, id).size > 0 && !is_padding(tokens, id);
}

bool gguf_tokens_list(const struct gguf_tokens *tokens, enum gguf_alphabet alphabet, json_t *vocab,
                      json_t *added, struct error *error)
{
    size_t count = json_array_size(tokens->spellings);

    bool ok = true;
    for (size_t id = 0; ok && id < count; id++) {
        if (exists(tokens, id) && !is_added(tokens, id)) {
            ok = add_spelling(vocab, spelling_of(tokens, id), id, error);
        }
    }
    for (size_t id = 0; ok && id < count; id++) {
        if (exists(tokens, id) && is_added(tokens, id)) {
            ok = add_added_token(tokens, id, alphabet, vocab, added, error);
        }
    }
    return ok;
}
