/* The AMX kernels, on tiles that are plain C arrays, so that every CPU can test them. */
#pragma once

#include "model/backend/cpu/int8/kernels.h"

extern const struct int8_kernels int8_kernels_tile_twin;

/* While this is set, the tiles mistake the rows' bytes for signed ones. */
extern bool tile_twin_is_broken;
