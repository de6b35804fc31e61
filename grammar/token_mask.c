#include "grammar/token_mask.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_WORDS = 16 /* the compiler makes vectors only of a loop whose length it knows */
};

/* With a table in place of a shift, the compiler turns apply_word into vector selects. */
static const uint32_t bits[TOKEN_MASK_WORD_BITS] = {
    1U << 0,  1U << 1,  1U << 2,  1U << 3,  1U << 4,  1U << 5,  1U << 6,  1U << 7,
    1U << 8,  1U << 9,  1U << 10, 1U << 11, 1U << 12, 1U << 13, 1U << 14, 1U << 15,
    1U << 16, 1U << 17, 1U << 18, 1U << 19, 1U << 20, 1U << 21, 1U << 22, 1U << 23,
    1U << 24, 1U << 25, 1U << 26, 1U << 27, 1U << 28, 1U << 29, 1U << 30, 1U << 31,
};

void token_mask_add_all(uint32_t *restrict mask, const uint32_t *restrict other, size_t word_count)
{
    size_t done = 0;
    for (; done + BLOCK_WORDS <= word_count; done += BLOCK_WORDS) {
        for (size_t i = 0; i < BLOCK_WORDS; i++) {
            mask[done + i] |= other[done + i];
        }
    }
    for (; done < word_count; done++) {
        mask[done] |= other[done];
    }
}

bool token_mask_is_empty(const uint32_t *mask, size_t word_count)
{
    /* The first word is 0, and each word equals the next. */
    return mask[0] == 0 && memcmp(mask, mask + 1, (word_count - 1) * sizeof *mask) == 0;
}

static inline void apply_word(uint32_t word, float *scores, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        scores[i] = (word & bits[i]) != 0 ? scores[i] : -INFINITY;
    }
}

void token_mask_apply(const uint32_t *mask, float *scores, size_t count)
{
    size_t whole_words = count / TOKEN_MASK_WORD_BITS;
    for (size_t i = 0; i < whole_words; i++) {
        if (mask[i] != UINT32_MAX) {
            apply_word(mask[i], scores + i * TOKEN_MASK_WORD_BITS, TOKEN_MASK_WORD_BITS);
        }
    }

    size_t rest = count % TOKEN_MASK_WORD_BITS;
    if (rest > 0) {
        apply_word(mask[whole_words], scores + count - rest, rest);
    }
}
