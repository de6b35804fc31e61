/* Rounding a head's keys and values into the 8-bit cache. The including file chooses the vector
 * operations. */
#pragma once

#include <string.h>

#include "base/simd/exp.h"
#include "model/backend/cpu/int8/byte_cache.h"
#include "model/backend/cpu/int8/rotation.h"

/* Values' scales go into the weights of the softmax, whose range is limited. */
#define SMALLEST_VALUE_RANGE 0x1p-24F

static inline f32x16 power_of_two(f32x16 exponent)
{
    return simd_exp(simd_mul(exponent, simd_splat(0.693147181F)));
}

/* Copies a head, and pads it with zeros to whole blocks. */
static inline void copy_head(float *to, const float *from, size_t head_size)
{
    for (size_t d = 0; d < size_round_up(head_size, INT8_BLOCK); d += SIMD_WIDTH) {
        size_t first = size_min(d, head_size);
        size_t count = size_min(SIMD_WIDTH, head_size - first);
        simd_store(to + d, simd_load_first(from + first, count, 0.0F));
    }
}

static void standardise_key(float *key, size_t head_size, struct key_statistics statistics)
{
    for (size_t d = 0; d < head_size; d += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, head_size - d);
        f32x16 x = simd_load(key + d);
        if (statistics.centres != NULL) {
            x = simd_sub(x, simd_load_first(statistics.centres + d, count, 0.0F));
        }
        if (statistics.spreads != NULL) {
            x = simd_div(x, simd_load_first(statistics.spreads + d, count, 1.0F));
        }
        simd_store(key + d, x);
    }
}

/* At least log2(x), and at most 0.015 more: the exponent field, and a parabola over the rest. */
static inline float log2_above(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    float exponent = (float)((int32_t)(bits >> 23) - 127);
    float fraction = (float)(bits & 0x7FFFFF) * 0x1p-23F;
    return exponent + (fraction * (1.34375F - 0.34375F * fraction) + 0x1.2p-7F);
}

static void store_key(const struct cache_entry *entry, float *numbers, uint8_t *bytes)
{
    struct byte_head *head = (struct byte_head *)entry->head;
    size_t padded_size = head_padded_size(entry->head_size);

    copy_head(numbers, entry->key, entry->head_size);
    standardise_key(numbers, entry->head_size, entry->keys);
    head->key_scales[entry->slot] = quantise(numbers, padded_size, bytes, INT8_BLOCK);

    int8_t *keys = head->numbers + entry->slot * INT8_STEP;
    for (size_t d = 0; d < padded_size; d += INT8_STEP) {
        uint32_t step;
        memcpy(&step, bytes + d, sizeof step);
        step ^= 0x80808080U; /* takes INT8_ROW_OFFSET from each byte */
        memcpy(keys + d * KV_BLOCK_TOKENS, &step, sizeof step);
    }
}

static void store_value(const struct cache_entry *entry, float *numbers, uint8_t *bytes)
{
    struct byte_head *head = (struct byte_head *)entry->head;
    size_t padded_size = head_padded_size(entry->head_size);

    copy_head(numbers, entry->value, entry->head_size);
    rotate(numbers, padded_size);
    float largest = largest_size(numbers, padded_size, SMALLEST_VALUE_RANGE);
    float exponent = isfinite(largest) ? log2_above(largest / (float)INT8_LIMIT) : NAN;
    head->value_exponents[entry->slot] = exponent;

    float factors[SIMD_WIDTH];
    simd_store(factors, power_of_two(simd_splat(-exponent)));
    round_to_bytes(numbers, padded_size, factors[0], bytes, INT8_BLOCK);

    int8_t *values =
        head->numbers + padded_size * KV_BLOCK_TOKENS + int8_place_in_strip(entry->slot);
    for (size_t first = 0; first < padded_size; first += INT8_STRIP_COLUMNS) {
#pragma GCC unroll 16
        for (size_t d = 0; d < INT8_STRIP_COLUMNS; d++) {
            values[first * KV_BLOCK_TOKENS + d * INT8_STEP] =
                (int8_t)(bytes[first + d] - INT8_ROW_OFFSET);
        }
    }
}

static void store_entry(const struct cache_entry *entry)
{
    if (entry->later_head != entry->head) {
        struct prefetcher prefetcher;
        size_t head_bytes = byte_cache_head_bytes(entry->head_size, KV_BLOCK_TOKENS);
        prefetcher_start(&prefetcher, entry->later_head, head_bytes, 1);
        prefetcher_step(&prefetcher);
    }

    float *numbers = entry->scratch;
    uint8_t *bytes = (uint8_t *)(numbers + size_round_up(entry->head_size, INT8_BLOCK));
    store_key(entry, numbers, bytes);
    store_value(entry, numbers, bytes);
}
