#include "base/exact.h"

#include <sleef.h>

/* SLEEF's "cinz" functions are bit-reproducible, and these forms need no particular CPU. */

double exact_exp(double x)
{
    return Sleef_cinz_expd1_u10purec(x);
}

double exact_log(double x)
{
    return Sleef_cinz_logd1_u10purec(x);
}

double exact_log1p(double x)
{
    return Sleef_cinz_log1pd1_u10purec(x);
}

double exact_pow(double base, double exponent)
{
    return Sleef_cinz_powd1_u10purec(base, exponent);
}

double exact_sin(double x)
{
    return Sleef_cinz_sind1_u10purec(x);
}

double exact_cos(double x)
{
    return Sleef_cinz_cosd1_u10purec(x);
}
