/* Sets of characters as UTF-8. A range is cut into pieces in which each byte varies independently
 * of the others, as in RE2, so only valid UTF-8 matches. Pieces that start alike share that start,
 * so a class of hundreds of ranges still reads each byte in one way. */
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "grammar/grammar.h"

enum {
    FIRST_SURROGATE = 0xD800,
    LAST_SURROGATE = 0xDFFF,
    MAX_CHARACTER_BYTES = 4,
    CONTINUATION_BITS = 6,
};

/* By the size of the encoding, less one. */
static const uint32_t last_of_size[] = {0x7F, 0x7FF, 0xFFFF, GRAMMAR_MAX_CODE_POINT};
static const uint8_t lead_of_size[] = {0x00, 0xC0, 0xE0, 0xF0};

struct piece {
    uint8_t low[MAX_CHARACTER_BYTES];
    uint8_t high[MAX_CHARACTER_BYTES];
    size_t size;
};

/* In the order of their characters. */
struct pieces {
    struct piece *all;
    size_t count;
    size_t capacity;
};

static uint8_t encoded_byte(uint32_t code_point, size_t size, size_t index)
{
    uint32_t bits = code_point >> (CONTINUATION_BITS * (size - 1 - index));
    return (uint8_t)(index == 0 ? lead_of_size[size - 1] | bits : 0x80 | (bits & 0x3F));
}

/* Both ends take `size` bytes. */
static void add_same_size(struct pieces *pieces, uint32_t first, uint32_t last, size_t size)
{
    for (size_t trailing = 1; trailing < size; trailing++) {
        uint32_t low_bits = (1U << (CONTINUATION_BITS * trailing)) - 1;
        bool same_start = (first & ~low_bits) == (last & ~low_bits);
        bool starts_whole = (first & low_bits) == 0;
        bool ends_whole = (last & low_bits) == low_bits;
        if (!same_start && !(starts_whole && ends_whole)) {
            uint32_t cut = starts_whole ? last & ~low_bits : (first | low_bits) + 1;
            add_same_size(pieces, first, cut - 1, size);
            add_same_size(pieces, cut, last, size);
            return;
        }
    }

    struct piece piece = {.size = size};
    for (size_t i = 0; i < size; i++) {
        piece.low[i] = encoded_byte(first, size, i);
        piece.high[i] = encoded_byte(last, size, i);
    }
    pieces->all = memory_grow(pieces->all, &pieces->capacity, pieces->count + 1, sizeof(piece));
    pieces->all[pieces->count++] = piece;
}

static void add_scalars(struct pieces *pieces, uint32_t first, uint32_t last)
{
    for (size_t size = 1; size <= MAX_CHARACTER_BYTES; size++) {
        uint32_t stop = (uint32_t)size_min(last, last_of_size[size - 1]);
        if (first <= stop) {
            add_same_size(pieces, first, stop, size);
            first = stop + 1;
        }
    }
}

/* From `first` up to but not including `end`. */
static void add_span(struct pieces *pieces, uint32_t first, uint32_t end)
{
    if (first < end) {
        add_scalars(pieces, first, (uint32_t)size_min(end, FIRST_SURROGATE) - 1);
        add_scalars(pieces, (uint32_t)size_max(first, LAST_SURROGATE + 1), end - 1);
    }
}

static grammar_node rest_of_piece(struct grammar_builder *builder, const struct piece *piece,
                                  size_t depth)
{
    grammar_node bytes[MAX_CHARACTER_BYTES];
    for (size_t i = depth; i < piece->size; i++) {
        bytes[i] = grammar_byte_range(builder, piece->low[i], piece->high[i]);
    }
    return grammar_sequence(builder, bytes + depth, piece->size - depth);
}

/* Any one of the pieces, without the first `depth` bytes, which they share. */
static grammar_node join_pieces(struct grammar_builder *builder, const struct piece *pieces,
                                size_t count, size_t depth)
{
    grammar_node branches[UINT8_MAX + 1];
    size_t branch_count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct piece *piece = &pieces[first];
        while (end < count && pieces[end].low[depth] == piece->low[depth]) {
            end++;
        }
        if (end - first == 1) {
            branches[branch_count++] = rest_of_piece(builder, piece, depth);
            continue;
        }

        grammar_node parts[2];
        parts[0] = grammar_byte_range(builder, piece->low[depth], piece->high[depth]);
        parts[1] = join_pieces(builder, piece, end - first, depth + 1);
        branches[branch_count++] = grammar_sequence(builder, parts, ARRAY_LENGTH(parts));
    }
    return grammar_choice(builder, branches, branch_count);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left;
    const struct code_range *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

grammar_node grammar_characters(struct grammar_builder *builder, const struct code_range *ranges,
                                size_t count, bool negated)
{
    struct code_range *sorted = memory_allocate(count, sizeof(*sorted));
    for (size_t i = 0; i < count; i++) {
        sorted[i] = ranges[i];
    }
    qsort(sorted, count, sizeof(*sorted), compare_ranges);

    struct pieces pieces = {0};
    uint32_t gap_start = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t start = (uint32_t)size_max(sorted[i].first, gap_start);
        uint32_t end = (uint32_t)size_min(sorted[i].last, GRAMMAR_MAX_CODE_POINT) + 1;
        if (start >= end) {
            continue;
        }
        if (negated) {
            add_span(&pieces, gap_start, start);
        } else {
            add_span(&pieces, start, end);
        }
        gap_start = end;
    }
    if (negated) {
        add_span(&pieces, gap_start, GRAMMAR_MAX_CODE_POINT + 1);
    }

    grammar_node choice = join_pieces(builder, pieces.all, pieces.count, 0);
    free(pieces.all);
    free(sorted);
    return choice;
}
