/* A tensor that lies in a file. Its elements are read on demand into the caller's memory, so that
 * loading a model never holds a second copy of it. Reads are thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    TENSOR_MAX_RANK = 8
};

enum tensor_type {
    TENSOR_F32,
    TENSOR_F16,
    TENSOR_BF16,
    TENSOR_OTHER, /* such as a stored mask of bytes; it cannot be read as floats */
};

/* For the three types that hold floats. */
static inline size_t tensor_type_bytes(enum tensor_type type)
{
    return type == TENSOR_F32 ? sizeof(float) : sizeof(uint16_t);
}

struct tensor {
    char *name;
    size_t rank;
    size_t shape[TENSOR_MAX_RANK]; /* row-major: the last axis is contiguous */
    size_t element_count;

    const char *type_name; /* as the file spells it: "F32", "I64" */
    size_t element_bytes;
    enum tensor_type type;

    int descriptor;
    const char *path;
    uint64_t offset_bytes;

    /* In a selection: runs of this many elements lie `period_elements` apart. Otherwise 0. */
    size_t run_elements;
    size_t period_elements;
};

/* Some indices of a tensor's first axis: of every `period`, the `run` from `first` on. */
struct row_selector {
    size_t first;
    size_t run;
    size_t period;
};

/* Those rows of a stored tensor, as a tensor that lives as long. `period` divides the axis. */
struct tensor tensor_select(const struct tensor *whole, struct row_selector rows);

/* Reads elements [first, first + count) as stored: count * element_bytes bytes. */
bool tensor_read(const struct tensor *tensor, size_t first, size_t count, void *out,
                 struct error *error);

/* Reads the same elements, widened exactly to float. TENSOR_OTHER is ERROR_BAD_INPUT. */
bool tensor_read_floats(const struct tensor *tensor, size_t first, size_t count, float *out,
                        struct error *error);
