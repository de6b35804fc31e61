/* A hash table from 64-bit numbers to 64-bit numbers, in which a missing key has the value 0.
 * Zero-initialised is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct number_map {
    struct number_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

uint64_t number_map_get(const struct number_map *map, uint64_t key);

/* Returns the key's previous value. Setting 0 removes the key. */
uint64_t number_map_set(struct number_map *map, uint64_t key, uint64_t value);

/* Makes room for `count` keys in all, to save growing step by step. */
void number_map_reserve(struct number_map *map, size_t count);

/* Leaves the map empty. */
void number_map_free(struct number_map *map);
