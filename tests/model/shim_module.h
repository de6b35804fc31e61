#pragma once

/* Has the cuda backend load the shim that lies beside this program, unless SHEAF_CUDA_MODULE
 * already names a module. */
void shim_module_use_by_default(void);
