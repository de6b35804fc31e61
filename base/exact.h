/* Scalar functions that give the same bits on every host, which libm's do not.
 * Square roots, rounding and fma() are exact by IEEE 754 and need no stand-in. */
#pragma once

double exact_exp(double x);
double exact_log(double x);
double exact_log1p(double x);
double exact_pow(double base, double exponent);
double exact_sin(double x);
double exact_cos(double x);
