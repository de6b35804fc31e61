/* Tensors made from memory, for trying a backend without a checkpoint. */
#pragma once

#include "model/files/tensor.h"

/* Copies [rows, columns] elements of that type. Close it after a failure too. */
bool memory_tensor_open(enum tensor_type type, size_t rows, size_t columns, const void *elements,
                        struct tensor *out, struct error *error);

void memory_tensor_close(struct tensor *tensor);
