/* One GGUF file, of version 2 or 3: metadata, a list of tensors, and then the tensors' bytes in the
 * order of that list, each aligned. Once open it is immutable. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"
#include "model/files/tensor.h"

struct gguf_file {
    char *path;
    FILE *stream;
    json_t *metadata; /* see metadata.h */

    /* With the file's names. Their shapes are row-major, which reverses the file's axes. */
    struct tensor *tensors;
    size_t tensor_count;
};

/* Reads the header, and checks that it describes exactly the bytes that follow. A tensor of a type
 * that Sheaf cannot read is an error. Errors name the path. */
struct gguf_file *gguf_file_open(const char *path, struct error *error);

/* Accepts NULL. */
void gguf_file_close(struct gguf_file *file);
