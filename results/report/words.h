/* The words of texts, and their n-grams. White space separates words, as in Python's str.split().
 * Words and n-grams are compared by 64-bit hashes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Valid UTF-8, which may hold NUL. It is borrowed. */
struct text {
    const char *bytes;
    size_t size;
};

/* Several texts in a row. Zero-initialised is empty. */
struct words {
    uint64_t *hashes;
    size_t count;
    size_t capacity;

    size_t *ends; /* [text_count]: where each text's words end */
    size_t text_count;
    size_t text_capacity;
};

struct gram_count {
    size_t all;
    size_t distinct;
};

bool words_is_space(int32_t character);

/* The text without white space at either end. */
struct text words_trim(struct text text);

/* Adds a text, and returns how many words it has. */
size_t words_add_text(struct words *words, struct text text);

/* Keeps the first `text_count` texts. */
void words_truncate(struct words *words, size_t text_count);

/* Counts the n-grams of the texts from `first_text` on. None spans two texts. */
struct gram_count words_count_grams(const struct words *words, size_t first_text, size_t n);

void words_sort_hashes(uint64_t *hashes, size_t count);

/* How many hashes two sorted lists share. One that repeats counts as often as both have it. */
size_t words_count_shared(const uint64_t *one, size_t one_count, const uint64_t *other,
                          size_t other_count);

void words_free(struct words *words);
