/* The centre and the spread of each input of a quantised matrix; see quantised.h.
 *
 * The centre is the mean of that input's weights, in which large outputs count for less. Trained
 * models have a few inputs that are hundreds of times the rest, and whose weights hardly vary: they
 * act as a bias, which so stays exact. The spread is the square root of the weights' standard
 * deviation over the input's size, which makes the errors of the row and of the weights least. That
 * is SmoothQuant (Xiao et al., 2023), with the gain of the norm before it for a size, and so
 * without calibration data. */
#pragma once

#include "model/backend/cpu/matrix.h"

/* Fills the `centres` and `spreads` that these matrices share, reading the weights twice. */
bool spreads_measure(const struct cpu_backend *cpu, const struct matrix_source *sources,
                     const struct matrix *matrices, size_t count, struct error *error);
