/* One safetensors file: eight bytes of length, a JSON header of that length, then the tensors'
 * bytes with no gap between them. Once open it is immutable. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "model/files/tensor.h"

struct safetensors {
    char *path;
    int descriptor;
    struct tensor *tensors; /* sorted by name */
    size_t tensor_count;
};

/* Reads the header, and checks that it describes exactly the bytes that follow. */
struct safetensors *safetensors_open(const char *path, struct error *error);

/* Accepts NULL. */
void safetensors_close(struct safetensors *file);

/* NULL when there is no tensor of that name. */
const struct tensor *safetensors_find(const struct safetensors *file, const char *name);
