/* The files of one GGUF model. The first has the metadata, and each has some of the tensors. */
#pragma once

#include "model/files/gguf/container.h"
#include "model/files/origin.h"
#include "model/files/tensor_set.h"

/* Start with zeros. */
struct gguf_parts {
    struct gguf_file **files;
    size_t count; /* that are open */
    struct tensor_set tensors;
};

/* Fetches and opens the first part, whichever the origin names. */
bool gguf_parts_open_first(struct gguf_parts *parts, const struct origin *origin,
                           struct error *error);

/* Then the others, and gathers the tensors of all. */
bool gguf_parts_open_rest(struct gguf_parts *parts, const struct origin *origin,
                          struct error *error);

void gguf_parts_close(struct gguf_parts *parts);
