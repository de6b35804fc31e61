/* Pearson's test of counts against a distribution. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False when an impossible outcome was seen, or when chance would give so poor a fit less than
 * once in 10,000 times. Rare outcomes are pooled with their neighbours. */
bool chi_square_fits(const size_t *counts, const double *probabilities, size_t size);
