#include "results/report/words.h"

#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/number_map.h"
#include "base/utf8.h"

bool words_is_space(int32_t character)
{
    const utf8proc_property_t *property = utf8proc_get_property(character);
    return property->category == UTF8PROC_CATEGORY_ZS ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_B ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

/* The offset past a run of white space, or of anything else. */
static size_t skip(struct text text, size_t offset, bool spaces)
{
    while (offset < text.size) {
        size_t end = offset;
        if (words_is_space(utf8_next(text.bytes, &end)) != spaces) {
            break;
        }
        offset = end;
    }
    return offset;
}

struct text words_trim(struct text text)
{
    size_t begin = skip(text, 0, true);
    size_t end = begin;
    for (size_t word = begin; word < text.size; word = skip(text, end, true)) {
        end = skip(text, word, false);
    }
    return (struct text){text.bytes + begin, end - begin};
}

size_t words_add_text(struct words *words, struct text text)
{
    size_t before = words->count;
    for (size_t begin = skip(text, 0, true); begin < text.size;) {
        size_t end = skip(text, begin, false);
        words->hashes =
            memory_grow(words->hashes, &words->capacity, words->count + 1, sizeof *words->hashes);
        words->hashes[words->count++] = hash_bytes(text.bytes + begin, end - begin).low;
        begin = skip(text, end, true);
    }

    words->ends =
        memory_grow(words->ends, &words->text_capacity, words->text_count + 1, sizeof *words->ends);
    words->ends[words->text_count++] = words->count;
    return words->count - before;
}

static size_t start_of(const struct words *words, size_t text)
{
    return text == 0 ? 0 : words->ends[text - 1];
}

void words_truncate(struct words *words, size_t text_count)
{
    assert(text_count <= words->text_count);
    words->count = start_of(words, text_count);
    words->text_count = text_count;
}

struct gram_count words_count_grams(const struct words *words, size_t first_text, size_t n)
{
    struct number_map seen = {0};
    number_map_reserve(&seen, words->count - start_of(words, first_text));

    struct gram_count count = {0};
    for (size_t text = first_text; text < words->text_count; text++) {
        for (size_t i = start_of(words, text); i + n <= words->ends[text]; i++) {
            count.all++;
            number_map_set(&seen, hash_checksum(words->hashes + i, n * sizeof *words->hashes, 0),
                           1);
        }
    }

    count.distinct = seen.count;
    number_map_free(&seen);
    return count;
}

static int compare_hashes(const void *first, const void *second)
{
    uint64_t one = *(const uint64_t *)first;
    uint64_t other = *(const uint64_t *)second;
    return (one > other) - (one < other);
}

void words_sort_hashes(uint64_t *hashes, size_t count)
{
    if (count > 1) {
        qsort(hashes, count, sizeof *hashes, compare_hashes);
    }
}

size_t words_count_shared(const uint64_t *one, size_t one_count, const uint64_t *other,
                          size_t other_count)
{
    size_t shared = 0;
    size_t j = 0;
    for (size_t i = 0; i < one_count; i++) {
        while (j < other_count && other[j] < one[i]) {
            j++;
        }
        if (j < other_count && other[j] == one[i]) {
            shared++;
            j++;
        }
    }
    return shared;
}

void words_free(struct words *words)
{
    free(words->hashes);
    free(words->ends);
    *words = (struct words){0};
}
