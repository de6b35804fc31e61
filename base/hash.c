#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "hashes and weights are little-endian");

enum {
    WORD_DIGITS = 16,
    HASH_DIGITS = 2 * WORD_DIGITS,
};

struct hash hash_bytes(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (struct hash){.low = hash.low64, .high = hash.high64};
}

struct hash hash_chain(struct hash previous, const void *bytes, size_t size)
{
    struct hash pair[2] = {previous, hash_bytes(bytes, size)};
    return hash_bytes(pair, sizeof pair);
}

struct hash hash_chain_number(struct hash previous, uint64_t number)
{
    return hash_chain(previous, &number, sizeof number);
}

uint64_t hash_checksum(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

struct hash hash_add(struct hash a, struct hash b)
{
    uint64_t low = a.low + b.low;
    uint64_t carry = low < a.low;
    return (struct hash){.low = low, .high = a.high + b.high + carry};
}

struct hash hash_subtract(struct hash a, struct hash b)
{
    uint64_t borrow = a.low < b.low;
    return (struct hash){.low = a.low - b.low, .high = a.high - b.high - borrow};
}

bool hash_equal(struct hash a, struct hash b)
{
    return a.low == b.low && a.high == b.high;
}

struct hash_text hash_format(struct hash hash)
{
    struct hash_text text;
    snprintf(text.digits, sizeof text.digits, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    return text;
}

static uint64_t parse_word(const char *digits)
{
    char word[WORD_DIGITS + 1] = {0};
    memcpy(word, digits, WORD_DIGITS);
    return strtoull(word, NULL, 16);
}

bool hash_parse(const char *text, struct hash *out)
{
    if (strlen(text) != HASH_DIGITS || strspn(text, "0123456789abcdef") != HASH_DIGITS) {
        return false;
    }

    out->high = parse_word(text);
    out->low = parse_word(text + WORD_DIGITS);
    return true;
}
