/* The classes of characters that decide where words end.
 *
 * They are tables, equal to those of the `tokenizers` library, because the Unicode
 * version of PCRE2 and utf8proc varies between hosts, and token ids must not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct unicode_range {
    int32_t first;
    int32_t last;
};

/* Disjoint ranges in ascending order. */
struct unicode_class {
    const struct unicode_range *ranges;
    size_t count;
};

extern const struct unicode_class unicode_letters;           /* \p{L} */
extern const struct unicode_class unicode_numbers;           /* \p{N} */
extern const struct unicode_class unicode_spaces;            /* \s */
extern const struct unicode_class unicode_word_characters;   /* \w */
extern const struct unicode_class unicode_uppercase_letters; /* \p{Lu} */
extern const struct unicode_class unicode_lowercase_letters; /* \p{Ll} */
extern const struct unicode_class unicode_titlecase_letters; /* \p{Lt} */
extern const struct unicode_class unicode_modifier_letters;  /* \p{Lm} */
extern const struct unicode_class unicode_other_letters;     /* \p{Lo} */
extern const struct unicode_class unicode_marks;             /* \p{M} */
extern const struct unicode_class unicode_punctuation;       /* \p{P} */
extern const struct unicode_class unicode_symbols;           /* \p{S} */

/* Those above follow Unicode 16. Other parts of `tokenizers` follow other versions. */
extern const struct unicode_class unicode_digits;            /* what Digits cuts off: Unicode 17 */
extern const struct unicode_class unicode_composable;        /* what NFC may touch: Unicode 9 */
extern const struct unicode_class unicode_split_punctuation; /* what Punctuation cuts off */

bool unicode_class_contains(const struct unicode_class *class, int32_t code_point);
