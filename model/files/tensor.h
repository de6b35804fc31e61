/* A tensor that lies in a file. Its elements are read on demand into the caller's memory, so that
 * loading a model never holds a second copy of it. Reads are thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "model/files/coding.h"

enum {
    TENSOR_MAX_RANK = 8
};

enum tensor_type {
    TENSOR_F32,
    TENSOR_F16,
    TENSOR_BF16,
    TENSOR_OTHER,     /* such as a stored mask of bytes; it cannot be read as floats */
    TENSOR_QUANTISED, /* see quantised_tensor.h */
};

/* For the three types that hold floats. */
static inline size_t tensor_type_bytes(enum tensor_type type)
{
    return type == TENSOR_F32 ? sizeof(float) : sizeof(uint16_t);
}

/* Where a quantised tensor's blocks lie. */
struct tensor_blocks {
    size_t row_bytes;

    /* Unless the blocks hold their own scales. */
    const struct tensor *scales;
    const struct tensor *zero_points; /* or NULL */
    size_t matrix_rows;
    size_t block_rows;

    /* If the weights of a block are not neighbours: a row's columns, block by block. */
    const uint32_t *column_order;
};

struct tensor {
    char *name;
    size_t rank;
    size_t shape[TENSOR_MAX_RANK]; /* row-major: the last axis is contiguous */
    size_t element_count;

    const char *type_name; /* as the file spells it: "F32", "I64" */
    size_t element_bytes;  /* 0 if it is quantised */
    enum tensor_type type;

    int descriptor;
    const char *path;
    uint64_t offset_bytes;

    /* Only if it is quantised. */
    struct coding coding;
    struct tensor_blocks blocks;

    /* In a selection: from `first_element` on, runs of `run_elements` lie `period_elements` apart.
     * Otherwise 0. */
    size_t first_element;
    size_t run_elements;
    size_t period_elements;

    /* See tensor_reorder. A selection counts in the new order. */
    const uint32_t *order;
    size_t ordered_elements;
};

/* The narrowest type of floats that holds its elements. */
static inline enum tensor_type tensor_float_type(const struct tensor *tensor)
{
    if (tensor->type != TENSOR_QUANTISED) {
        return tensor->type;
    }
    if (tensor->coding.rounding == ROUND_NEVER) {
        return TENSOR_F32;
    }
    return tensor->coding.rounding == ROUND_TO_F16 ? TENSOR_F16 : TENSOR_BF16;
}

/* Some indices of a tensor's first axis: of every `period`, the `run` from `first` on. */
struct row_selector {
    size_t first;
    size_t run;
    size_t period;
};

/* Those rows, as a tensor that lives as long. `period` divides the axis. `whole` may come from the
 * two functions below, but not from this one. */
struct tensor tensor_select(const struct tensor *whole, struct row_selector rows);

/* Entry `index` of the first axis, which the result lacks: one of a stack of matrices. */
struct tensor tensor_slice(const struct tensor *whole, size_t index);

/* A stored tensor whose first axis has another order: its entry i is the stored entry order[i].
 * The result borrows `order`. */
struct tensor tensor_reorder(const struct tensor *whole, const uint32_t *order);

/* Reads elements [first, first + count) as stored: count * element_bytes bytes. Those of a
 * quantised tensor are read as its tensor_float_type, which must be one of 16 bits. */
bool tensor_read(const struct tensor *tensor, size_t first, size_t count, void *out,
                 struct error *error);

/* Reads the same elements, widened or dequantised to float. TENSOR_OTHER is ERROR_BAD_INPUT. */
bool tensor_read_floats(const struct tensor *tensor, size_t first, size_t count, float *out,
                        struct error *error);

struct coded_row_reader {
    /* `index` counts from the first row that is read. */
    void (*take)(void *context, size_t index, const struct coded_row *row);
    void *context;
};

/* Unpacks some rows of a quantised matrix, in order. It must have no `column_order`. */
bool tensor_read_coded(const struct tensor *tensor, size_t first_row, size_t count,
                       const struct coded_row_reader *reader, struct error *error);
