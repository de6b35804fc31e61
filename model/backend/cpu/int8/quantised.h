/* Panels of quantised weights, laid out as kernels.h says.
 *
 * The weight from input i is centre[i] + spread[i] × w[i]. An output's w are rotated, and rounded
 * to whole numbers within ± 127 with one scale. A product folds the centres and spreads into its
 * row.
 *
 * The centre is the mean of that input's weights, in which large outputs count for less. Trained
 * models have a few inputs that are hundreds of times the rest, and whose weights hardly vary: they
 * act as a bias, which so stays exact. The spread is the square root of the weights' standard
 * deviation over the input's size, which makes the errors of the row and of the weights least. That
 * is SmoothQuant (Xiao et al., 2023), with the gain of the norm before it for a size, and so
 * without calibration data. */
#pragma once

#include "model/backend/cpu/matrix.h"

extern const struct matrix_format matrix_format_quantised;

size_t quantised_column_bytes(const struct matrix_source *source);
