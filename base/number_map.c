/* Linear probing, at most half full, without tombstones (Knuth's algorithm 6.4R). */
#include "base/number_map.h"

#include <stdlib.h>

#include "base/memory.h"

enum {
    FIRST_CAPACITY = 16
};

struct number_slot {
    uint64_t key;
    uint64_t value; /* 0 in a free slot */
};

/* Fibonacci hashing, which spreads consecutive keys evenly. */
static size_t home_of(const struct number_map *map, uint64_t key)
{
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - __builtin_ctzll(map->capacity));
}

/* The key's slot, or the free one where it would go. */
static struct number_slot *find(const struct number_map *map, uint64_t key)
{
    size_t position = home_of(map, key);
    while (map->slots[position].value != 0 && map->slots[position].key != key) {
        position = (position + 1) & (map->capacity - 1);
    }
    return &map->slots[position];
}

void number_map_reserve(struct number_map *map, size_t count)
{
    if (2 * count <= map->capacity) {
        return;
    }

    struct number_map old = *map;
    map->capacity = FIRST_CAPACITY;
    while (map->capacity < 2 * count) {
        map->capacity *= 2;
    }
    map->slots = memory_allocate(map->capacity, sizeof *map->slots);

    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value != 0) {
            *find(map, old.slots[i].key) = old.slots[i];
        }
    }
    free(old.slots);
}

/* Frees a slot, and moves up the later keys that a search would no longer reach. */
static void vacate(struct number_map *map, size_t hole)
{
    size_t mask = map->capacity - 1;

    for (size_t next = (hole + 1) & mask; map->slots[next].value != 0; next = (next + 1) & mask) {
        size_t from_home = (next - home_of(map, map->slots[next].key)) & mask;
        if (from_home >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

uint64_t number_map_get(const struct number_map *map, uint64_t key)
{
    return map->count > 0 ? find(map, key)->value : 0;
}

uint64_t number_map_set(struct number_map *map, uint64_t key, uint64_t value)
{
    if (value == 0 && map->count == 0) {
        return 0;
    }
    number_map_reserve(map, map->count + 1);

    struct number_slot *slot = find(map, key);
    uint64_t previous = slot->value;
    if (value != 0) {
        map->count += previous == 0;
        *slot = (struct number_slot){key, value};
    } else if (previous != 0) {
        vacate(map, (size_t)(slot - map->slots));
    }
    return previous;
}

void number_map_free(struct number_map *map)
{
    free(map->slots);
    *map = (struct number_map){0};
}
