/* Making a tensor quantised. It then has the type TENSOR_QUANTISED and the shape of its weights. */
#pragma once

#include "model/files/tensor.h"

/* For a format that holds its own scales. The tensor has its shape, whose last axis is a whole
 * number of units, and above 0. Its bytes are element_count / unit_elements × unit_bytes. */
void quantised_tensor_set_format(struct tensor *tensor, const struct block_format *format);

/* Weights that are spread over several tensors. The last two axes are a matrix, and any before them
 * count a stack of matrices. */
struct quantised_parts {
    const struct block_format *format;
    size_t rank; /* of the weights, at least 2 */
    size_t shape[TENSOR_MAX_RANK];

    const struct tensor *codes;
    /* One for each block, row by row: floats, or for MXFP4 the bytes of exponents. */
    const struct tensor *scales;
    /* Optional, for integers: one for each block, as I8, or packed like the codes but down the
     * columns. */
    const struct tensor *zero_points;

    /* What shares a scale. 0 stands for all of a matrix's rows, or columns. */
    size_t block_rows;
    size_t block_columns;

    /* Each weight is rounded to the type of the scales, as compressed-tensors does. */
    bool rounds_to_scale_type;
};

/* Checks the parts' types and sizes. `out` borrows the name of the codes and points to the other
 * two tensors, which must stay in place. It may be the codes' own tensor. */
bool quantised_tensor_join(const struct quantised_parts *parts, struct tensor *out,
                           struct error *error);
