/* 128-bit content hashes (XXH3). They detect change and accident; they do not resist an attacker.
 * Stored jobs hold them, so their values must never change. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash {
    uint64_t low;
    uint64_t high;
};

/* 32 hexadecimal digits and a NUL. */
struct hash_text {
    char digits[33];
};

struct hash hash_bytes(const void *bytes, size_t size);

/* The hash of a sequence of fields: that of the fields so far, then one more. The boundaries
 * between fields count. Start from a zeroed hash. */
struct hash hash_chain(struct hash previous, const void *bytes, size_t size);
struct hash hash_chain_number(struct hash previous, uint64_t number);

/* XXH3-64 with a seed, for the checksums of stored records. */
uint64_t hash_checksum(const void *bytes, size_t size, uint64_t seed);

/* Addition and subtraction modulo 2^128, for digests that ignore order. */
struct hash hash_add(struct hash a, struct hash b);
struct hash hash_subtract(struct hash a, struct hash b);

bool hash_equal(struct hash a, struct hash b);
struct hash_text hash_format(struct hash hash);

/* Reads what hash_format wrote; false for anything else. */
bool hash_parse(const char *text, struct hash *out);
