/* Panels of quantised weights, laid out as kernels.h says.
 *
 * The weight from input i is centre[i] + spread[i] × w[i]. An output's w are rotated, and rounded
 * to whole numbers within ± 127 with one scale. The centre and spread are the mean and the standard
 * deviation of all that input's weights, and a product folds them into its row.
 *
 * Trained models have a few inputs that are hundreds of times the rest, and whose weights hardly
 * vary: they act as a bias. Quantised as they are, they swamp the others, and add about 8% to
 * GPT-2's perplexity. Centred and spread, they are as small as the others. This is the idea of
 * SmoothQuant (Xiao et al., 2023), from the weights alone and so without calibration data. */
#pragma once

#include "model/backend/cpu/matrix.h"

extern const struct matrix_format matrix_format_quantised;

size_t quantised_column_bytes(const struct matrix_source *source);
