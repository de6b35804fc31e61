/* Student's t distribution. `degrees` of freedom are at least 1. */
#pragma once

#include <stdint.h>

/* The 97.5% quantile. */
double student_quantile(uint64_t degrees);

/* The chance of a statistic at least this far from 0, to either side. */
double student_p_value(double statistic, uint64_t degrees);
