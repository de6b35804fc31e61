#include "model/backend/cpu/int8/dot_avx512vnni.h"

#define KERNEL_TABLE int8_kernels_avx512vnni
#include "model/backend/cpu/int8/vector_table.h"
