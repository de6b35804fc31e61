/* Keeps a core's fastest unit for products of bytes busy. Compile it for the host. */
#pragma once

#include <stdbool.h>

extern const char integer_unit_name[];

/* How many multiplications and additions one run makes. */
extern const double integer_unit_operations;

/* Call once, before any run. */
bool integer_unit_open(void);

/* Returns a part of the sums, which keeps the compiler from dropping them. */
int integer_unit_run(void);
