/* Writing a model's files by hand. A single quote in a text or header stands for a double one. */
#pragma once

#include <stddef.h>

void model_folder_write(const char *folder, const char *file, const char *text);

/* A safetensors file with this header, followed by `size` bytes; zeros if `data` is NULL. */
void model_folder_write_tensors(const char *folder, const char *file, const char *header,
                                const void *data, size_t size);
