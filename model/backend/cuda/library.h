/* Finds and loads the CUDA module. */
#pragma once

#include "model/backend/cuda/module/module.h"

/* It is the file that SHEAF_CUDA_MODULE names, or else lies beside the program or where it is
 * installed. It stays loaded, as CUDA's own libraries must. */
const struct cuda_module *cuda_library_load(struct error *error);
