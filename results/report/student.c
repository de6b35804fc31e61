#include "results/report/student.h"

#include <math.h>

#include "base/memory.h"

enum {
    FRACTION_TERMS = 400
};

/* Past the table, it is Abramowitz and Stegun's series 26.7.5, which is then within 1e-7. */
double student_quantile(uint64_t degrees)
{
    static const double table[] = {
        12.70620474, 4.30265273, 3.18244631, 2.77644511, 2.57058184, 2.44691185,
        2.36462425,  2.30600414, 2.26215716, 2.22813885, 2.20098516, 2.17881283,
        2.16036866,  2.14478669, 2.13144955, 2.11990530, 2.10981558, 2.10092204,
        2.09302405,  2.08596345, 2.07961384, 2.07387307, 2.06865761, 2.06389856,
        2.05953855,  2.05552944, 2.05183052, 2.04840714, 2.04522964, 2.04227246,
    };
    if (degrees <= ARRAY_LENGTH(table)) {
        return table[degrees - 1];
    }

    static const double series[] = {1.95996398, 2.37227123, 2.82249862, 2.55584968, 1.58953405};
    double quantile = 0;
    for (size_t i = ARRAY_LENGTH(series); i > 0; i--) {
        quantile = quantile / (double)degrees + series[i - 1];
    }
    return quantile;
}

/* The regularised incomplete beta function, by their continued fraction 26.5.8. `rest` is 1 - x. */
static double incomplete_beta(double a, double b, double x, double rest)
{
    double fraction = 1;
    for (int term = FRACTION_TERMS; term > 0; term--) {
        double m = floor(term / 2.0);
        double above = term % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
        fraction = 1 + above * x / ((a + term - 1) * (a + term)) / fraction;
    }

    double logarithm = lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log(rest);
    return exp(logarithm) / (a * fraction);
}

double student_p_value(double statistic, uint64_t degrees)
{
    double half = (double)degrees / 2;
    double square = statistic * statistic;
    double x = (double)degrees / ((double)degrees + square);
    double rest = square / ((double)degrees + square);

    /* The fraction converges quickly only on one side of the distribution's middle. */
    return x < (half + 1) / (half + 2.5) ? incomplete_beta(half, 0.5, x, rest)
                                         : 1 - incomplete_beta(0.5, half, rest, x);
}
