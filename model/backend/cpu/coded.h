/* Panels that keep quantised weights at their own size; see kernels/code_layout.h. */
#pragma once

#include "model/backend/cpu/matrix.h"

/* False if a unit's weights would not share their block. */
bool coded_can_hold(const struct coding *coding);

struct code_layout coded_layout(const struct coding *coding, size_t panel_columns);

/* Fills the columns of a section from output `first_output` on with the rows of a tensor. */
bool coded_pack(const struct tensor *tensor, const struct matrix_section *section,
                size_t first_output, struct thread_pool *threads, struct error *error);

void coded_read_column(const struct cpu_kernels *kernels, const struct matrix *matrix,
                       size_t output, float *out);
