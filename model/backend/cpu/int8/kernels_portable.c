#include "model/backend/cpu/int8/dot_portable.h"

#define KERNEL_TABLE int8_kernels_portable
#include "model/backend/cpu/int8/vector_table.h"
