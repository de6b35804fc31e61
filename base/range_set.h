/* A set of 64-bit numbers, kept as sorted ranges that neither overlap nor touch. Memory grows with
 * the number of gaps, not of members. Zero-initialised is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers from `begin` up to, but not including, `end`. */
struct range {
    uint64_t begin;
    uint64_t end;
};

/* `ranges` and `count` may be read directly. */
struct range_set {
    struct range *ranges;
    size_t count;
    size_t capacity;
};

/* Both accept empty ranges, and ranges that are partly or wholly in the set. */
void range_set_add(struct range_set *set, struct range range);
void range_set_remove(struct range_set *set, struct range range);

bool range_set_contains(const struct range_set *set, uint64_t number);

/* How many numbers the set holds. */
uint64_t range_set_size(const struct range_set *set);

/* Finds the first run of numbers in `within` that the set lacks; false when it holds them all. */
bool range_set_first_gap(const struct range_set *set, struct range within, struct range *out);

/* Finds the first run of numbers in `within` that the set holds; false when it holds none. */
bool range_set_first_run(const struct range_set *set, struct range within, struct range *out);

/* Makes `set` equal to `source`. */
void range_set_assign(struct range_set *set, const struct range_set *source);

/* Leaves the set empty. */
void range_set_free(struct range_set *set);
