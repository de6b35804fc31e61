/* A set of tokens: id is in it if bit `id % 32` of word `id / 32` is set. */
#pragma once

#include <stdint.h>

#include "base/tokens.h"

enum {
    TOKEN_MASK_WORD_BITS = 32
};

static inline size_t token_mask_words(size_t vocabulary_size)
{
    return (vocabulary_size + TOKEN_MASK_WORD_BITS - 1) / TOKEN_MASK_WORD_BITS;
}

static inline void token_mask_add(uint32_t *mask, token_id id)
{
    mask[(uint32_t)id / TOKEN_MASK_WORD_BITS] |= 1U << ((uint32_t)id % TOKEN_MASK_WORD_BITS);
}

static inline void token_mask_remove(uint32_t *mask, token_id id)
{
    mask[(uint32_t)id / TOKEN_MASK_WORD_BITS] &= ~(1U << ((uint32_t)id % TOKEN_MASK_WORD_BITS));
}

static inline bool token_mask_has(const uint32_t *mask, token_id id)
{
    return (mask[(uint32_t)id / TOKEN_MASK_WORD_BITS] >> ((uint32_t)id % TOKEN_MASK_WORD_BITS)) &
           1U;
}

/* Adds the tokens of another mask. */
void token_mask_add_all(uint32_t *restrict mask, const uint32_t *restrict other, size_t word_count);

bool token_mask_is_empty(const uint32_t *mask, size_t word_count);

/* Sets scores[id] to -inf for every id below `count` that is not in the mask. */
void token_mask_apply(const uint32_t *mask, float *scores, size_t count);
