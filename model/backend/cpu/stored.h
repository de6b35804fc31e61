/* Panels that keep the weights at their stored size: floats as [inputs][panel_columns], and
 * quantised weights as coded.h has them. */
#pragma once

#include "model/backend/cpu/matrix.h"

extern const struct matrix_format matrix_format_stored;

/* The mean over a matrix's outputs, rounded up. */
size_t stored_column_bytes(const struct matrix_source *source);

/* Those panels, multiplied by the kernels in float32. */
struct cpu_multiplier stored_multiplier(const struct cpu_kernels *kernels);
