#include "model/backend/cpu/low_rank.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "base/memory.h"

enum {
    /* Each end of a part may begin two ranges: the strip that holds it, and the next. */
    MAX_RANGES = 4 * MATRIX_MAX_PARTS + 1,
};

struct packing {
    const struct low_rank_source *source;
    size_t first_coordinates[MATRIX_MAX_PARTS];
};

static size_t rank_of(const struct packing *packing, const struct low_rank_part *part)
{
    return part->down->shape[0] / packing->source->count;
}

/* Parts with the same `down` share their coordinates. Returns the first of them. */
static size_t find_owner(const struct low_rank_source *source, size_t part)
{
    size_t owner = 0;
    while (source->parts[owner].down != source->parts[part].down) {
        owner++;
    }
    return owner;
}

/* Returns their count, in whole strips. */
static size_t place_coordinates(struct packing *packing)
{
    const struct low_rank_source *source = packing->source;
    size_t count = 0;
    for (size_t i = 0; i < source->part_count; i++) {
        size_t owner = find_owner(source, i);
        packing->first_coordinates[i] = owner == i ? count : packing->first_coordinates[owner];
        count += owner == i ? rank_of(packing, &source->parts[i]) : 0;
    }
    return size_round_up(count, STRIP_COLUMNS);
}

static struct strip_range range_of_strip(const struct packing *packing, size_t strip)
{
    size_t first = SIZE_MAX;
    size_t end = 0;
    for (size_t i = 0; i < packing->source->part_count; i++) {
        const struct low_rank_part *part = &packing->source->parts[i];
        if (part->first_output < (strip + 1) * STRIP_COLUMNS &&
            part->first_output + part->up->shape[0] > strip * STRIP_COLUMNS) {
            first = size_min(first, packing->first_coordinates[i]);
            end = size_max(end, packing->first_coordinates[i] + rank_of(packing, part));
        }
    }

    first = size_min(first, end);
    return (struct strip_range){strip, strip + 1, first, .depth = end - first};
}

static size_t find_ranges(const struct packing *packing, struct strip_range *ranges)
{
    size_t count = 0;
    for (size_t strip = 0; strip * STRIP_COLUMNS < packing->source->outputs; strip++) {
        struct strip_range range = range_of_strip(packing, strip);
        if (count > 0 && ranges[count - 1].first_coordinate == range.first_coordinate &&
            ranges[count - 1].depth == range.depth) {
            ranges[count - 1].end_strip++;
        } else {
            ranges[count++] = range;
        }
    }
    return count;
}

static bool take_memory(struct cpu_backend *cpu, const struct packing *packing,
                        struct low_rank *update, struct error *error)
{
    struct strip_range ranges[MAX_RANGES];
    update->range_count = find_ranges(packing, ranges);

    size_t step_bytes = low_rank_step_bytes(update);
    for (size_t i = 0; i < update->range_count; i++) {
        size_t steps = (ranges[i].end_strip - ranges[i].first_strip) * ranges[i].depth;
        ranges[i].weights = cpu_take(cpu, steps * step_bytes, error);
        if (ranges[i].weights == NULL) {
            return false;
        }
    }

    size_t down_steps = update->coordinate_count / STRIP_COLUMNS * update->inputs;
    update->down = cpu_take(cpu, down_steps * step_bytes, error);
    update->scales = cpu_take(cpu, update->coordinate_count * sizeof(float), error);
    update->ranges = cpu_take(cpu, update->range_count * sizeof *ranges, error);
    if (update->down == NULL || update->scales == NULL || update->ranges == NULL) {
        return false;
    }

    memcpy(update->ranges, ranges, update->range_count * sizeof *ranges);
    return true;
}

/* Where the weights of a column start, in strips of this depth. They lie STRIP_COLUMNS apart. */
static size_t column_start(size_t column, size_t depth)
{
    return column / STRIP_COLUMNS * depth * STRIP_COLUMNS + column % STRIP_COLUMNS;
}

static uint16_t narrow(float value)
{
    return (uint16_t)(half_bits_from_float(half_round_bf16(isnan(value) ? NAN : value)) >> 16);
}

/* The values lie `step` apart. */
static void store_column(enum tensor_type type, const float *values, size_t step, size_t count,
                         char *strips, size_t start)
{
    for (size_t i = 0; type == TENSOR_F32 && i < count; i++) {
        ((float *)strips)[start + i * STRIP_COLUMNS] = values[i * step];
    }
    for (size_t i = 0; type == TENSOR_BF16 && i < count; i++) {
        ((uint16_t *)strips)[start + i * STRIP_COLUMNS] = narrow(values[i * step]);
    }
}

static void store_down(const struct packing *packing, size_t index, const float *values,
                       struct low_rank *update)
{
    const struct low_rank_part *part = &packing->source->parts[index];

    for (size_t i = 0; i < rank_of(packing, part); i++) {
        size_t coordinate = packing->first_coordinates[index] + i;
        update->scales[coordinate] = part->scale;
        store_column(update->type, values + i * update->inputs, 1, update->inputs, update->down,
                     column_start(coordinate, update->inputs));
    }
}

static void store_up(const struct packing *packing, size_t index, const float *values,
                     struct low_rank *update)
{
    const struct low_rank_part *part = &packing->source->parts[index];
    const struct strip_range *range = update->ranges;

    for (size_t i = 0; i < part->up->shape[0]; i++) {
        size_t output = part->first_output + i;
        while (output >= range->end_strip * STRIP_COLUMNS) {
            range++;
        }

        size_t skipped = packing->first_coordinates[index] - range->first_coordinate;
        size_t start = column_start(output - range->first_strip * STRIP_COLUMNS, range->depth);
        store_column(update->type, values + i * part->up->shape[1], packing->source->count,
                     rank_of(packing, part), range->weights, start + skipped * STRIP_COLUMNS);
    }
}

static bool pack_part(const struct packing *packing, size_t index, struct low_rank *updates,
                      struct error *error)
{
    size_t count = packing->source->count;
    const struct tensor *down = packing->source->parts[index].down;
    const struct tensor *up = packing->source->parts[index].up;
    float *values =
        memory_allocate(size_max(down->element_count, up->element_count), sizeof *values);

    bool ok = tensor_read_floats(down, 0, down->element_count, values, error);
    for (size_t i = 0; ok && i < count; i++) {
        store_down(packing, index, values + i * (down->element_count / count), &updates[i]);
    }

    ok = ok && tensor_read_floats(up, 0, up->element_count, values, error);
    for (size_t i = 0; ok && i < count; i++) {
        store_up(packing, index, values + i, &updates[i]);
    }
    free(values);
    return ok;
}

const struct low_rank *low_rank_pack(struct cpu_backend *cpu, const struct low_rank_source *source,
                                     struct error *error)
{
    struct packing packing = {.source = source};
    size_t coordinate_count = place_coordinates(&packing);
    struct low_rank *updates = cpu_take(cpu, source->count * sizeof *updates, error);

    bool ok = updates != NULL;
    for (size_t i = 0; ok && i < source->count; i++) {
        updates[i] =
            (struct low_rank){source->type, source->inputs, .coordinate_count = coordinate_count};
        ok = take_memory(cpu, &packing, &updates[i], error);
    }
    for (size_t i = 0; ok && i < source->part_count; i++) {
        ok = pack_part(&packing, i, updates, error);
    }
    return ok ? updates : NULL;
}

void low_rank_look_up(const struct low_rank *update, size_t entry, float *coordinates)
{
    for (size_t i = 0; i < update->coordinate_count; i++) {
        size_t at = column_start(i, update->inputs) + entry * STRIP_COLUMNS;
        float weight = update->type == TENSOR_F32
                           ? ((const float *)update->down)[at]
                           : half_widen_bf16(((const uint16_t *)update->down)[at]);
        coordinates[i] = update->scales[i] * weight;
    }
}
