#include "tests/decoding/chi_square.h"

#include <math.h>

static const double least_expected = 10;

/* The normal distribution's quantile at 1 - 10^-4. */
static const double critical_z = 3.719;

/* Wilson and Hilferty (1931): the cube root of chi-square is nearly normal. */
static double critical_value(double freedom)
{
    double variance = 2 / (9 * freedom);
    return freedom * pow(1 - variance + critical_z * sqrt(variance), 3);
}

bool chi_square_fits(const size_t *counts, const double *probabilities, size_t size)
{
    double total = 0;
    for (size_t i = 0; i < size; i++) {
        if (probabilities[i] == 0 && counts[i] > 0) {
            return false;
        }
        total += (double)counts[i];
    }

    double statistic = 0;
    double cells = 0;
    double seen = 0;
    double expected = 0;
    double expected_later = total;
    for (size_t i = 0; i < size; i++) {
        seen += (double)counts[i];
        expected += total * probabilities[i];
        expected_later -= total * probabilities[i];

        if (i + 1 == size || (expected >= least_expected && expected_later >= least_expected)) {
            statistic += (seen - expected) * (seen - expected) / expected;
            cells++;
            seen = 0;
            expected = 0;
        }
    }
    return cells < 2 || statistic <= critical_value(cells - 1);
}
