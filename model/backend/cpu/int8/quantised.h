/* Panels of quantised weights, laid out as kernels.h says.
 *
 * The weight from input i is centre[i] + spread[i] × w[i]. An output's w are rotated, and rounded
 * to whole numbers within ± 127 with one scale. A product folds the centres and spreads into its
 * row. */
#pragma once

#include "model/backend/cpu/matrix.h"

extern const struct matrix_format matrix_format_quantised;

size_t quantised_column_bytes(const struct matrix_source *source);
