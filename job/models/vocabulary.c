#include "job/models/vocabulary.h"

#include <stdlib.h>

#include "base/memory.h"

struct adapter {
    struct vocabulary vocabulary; /* first, so that a pointer to it points to the adapter */
    const struct tokenizer *tokenizer;
};

static const struct tokenizer *tokenizer_of(const struct vocabulary *vocabulary)
{
    return ((const struct adapter *)vocabulary)->tokenizer;
}

static const char *token_bytes(const struct vocabulary *vocabulary, token_id id, size_t *size)
{
    return tokenizer_token_bytes(tokenizer_of(vocabulary), id, size);
}

static bool encode(const struct vocabulary *vocabulary, const char *text, size_t size,
                   struct token_list *out, struct error *error)
{
    return tokenizer_encode_continuation(tokenizer_of(vocabulary), text, size, out, error);
}

struct vocabulary *job_vocabulary_create(const struct tokenizer *tokenizer,
                                         const struct token_list *eos_ids, size_t vocabulary_size)
{
    struct adapter *adapter = memory_allocate(1, sizeof *adapter);
    adapter->tokenizer = tokenizer;
    adapter->vocabulary.token_bytes = token_bytes;
    adapter->vocabulary.encode = encode;

    for (size_t i = 0; i < eos_ids->count; i++) {
        if ((size_t)eos_ids->ids[i] < vocabulary_size) {
            token_list_push(&adapter->vocabulary.eos_ids, eos_ids->ids[i]);
        }
    }
    return &adapter->vocabulary;
}

void job_vocabulary_free(struct vocabulary *vocabulary)
{
    if (vocabulary) {
        token_list_free(&vocabulary->eos_ids);
        free(vocabulary);
    }
}
