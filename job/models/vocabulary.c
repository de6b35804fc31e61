#include "job/models/vocabulary.h"

#include <stdlib.h>

#include "base/memory.h"
#include "job/render/row_text.h"

struct job_vocabulary {
    struct vocabulary vocabulary; /* first, so that a pointer to it points to the whole */
    const struct tokenizer *tokenizer;
};

static const struct tokenizer *tokenizer_of(const struct vocabulary *vocabulary)
{
    return ((const struct job_vocabulary *)vocabulary)->tokenizer;
}

static const char *token_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    return tokenizer_token_bytes(tokenizer_of(vocabulary), id, size);
}

static const char *special_text(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    return tokenizer_special_text(tokenizer_of(vocabulary), id, size);
}

static bool encode(const struct vocabulary *vocabulary, const char *text, size_t size,
                   struct token_list *out, struct error *error)
{
    return tokenizer_encode_continuation(tokenizer_of(vocabulary), text, size, out, error);
}

static bool encode_escaped(const struct vocabulary *vocabulary, const char *text, size_t size,
                           struct token_list *out, struct error *error)
{
    struct buffer escaped = {0};
    escape_text(tokenizer_of(vocabulary), ESCAPE_TOKENS, text, size, NULL, &escaped);
    bool ok = encode(vocabulary, escaped.data, escaped.size, out, error);
    buffer_free(&escaped);
    return ok;
}

static void add_ids(struct token_list *list, const token_id *ids, size_t count,
                    size_t vocabulary_size)
{
    for (size_t i = 0; i < count; i++) {
        if ((size_t)ids[i] < vocabulary_size) {
            token_list_push(list, ids[i]);
        }
    }
}

static void add_defaults(struct vocabulary *vocabulary, const Sheaf__Defaults *defaults,
                         size_t vocabulary_size)
{
    for (size_t i = 0; i < defaults->n_end_token_ids; i++) {
        if (!token_list_contains(&vocabulary->eos_ids, defaults->end_token_ids[i])) {
            add_ids(&vocabulary->eos_ids, &defaults->end_token_ids[i], 1, vocabulary_size);
        }
    }
    add_ids(&vocabulary->suppressed_ids, defaults->suppressed_token_ids,
            defaults->n_suppressed_token_ids, vocabulary_size);
    add_ids(&vocabulary->first_suppressed_ids, defaults->first_suppressed_token_ids,
            defaults->n_first_suppressed_token_ids, vocabulary_size);
}

struct vocabulary *job_vocabulary_create(const struct tokenizer *tokenizer, const Sheaf__Seal *seal,
                                         const struct token_list *eos_ids, size_t vocabulary_size)
{
    struct job_vocabulary *whole = memory_allocate(1, sizeof *whole);
    whole->tokenizer = tokenizer;
    whole->vocabulary.token_bytes = token_bytes;
    whole->vocabulary.special_text = special_text;
    whole->vocabulary.encode = encode;
    whole->vocabulary.encode_output = row_text_has_data(seal) ? encode_escaped : encode;

    add_ids(&whole->vocabulary.eos_ids, eos_ids->ids, eos_ids->count, vocabulary_size);
    if (seal->defaults) {
        add_defaults(&whole->vocabulary, seal->defaults, vocabulary_size);
    }
    return &whole->vocabulary;
}

void job_vocabulary_free(struct vocabulary *vocabulary)
{
    if (vocabulary) {
        token_list_free(&vocabulary->eos_ids);
        token_list_free(&vocabulary->suppressed_ids);
        token_list_free(&vocabulary->first_suppressed_ids);
        free(vocabulary);
    }
}
