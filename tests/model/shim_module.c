#include "tests/model/shim_module.h"

#include <libgen.h>
#include <stdlib.h>

#include "base/memory.h"

void shim_module_use_by_default(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    char *path = memory_format("%s/libcuda_shim.so", dirname(program));
    setenv("SHEAF_CUDA_MODULE", path, 0);
    free(path);
    free(program);
}
