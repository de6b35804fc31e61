/* The native backend at int8, on kernels of the caller's choice. */
#pragma once

#include "model/backend/cpu/int8/kernels.h"

/* Fails if the kernels fail their self-check. */
struct backend *int8_open(const struct backend_options *options, const struct int8_kernels *kernels,
                          struct error *error);
