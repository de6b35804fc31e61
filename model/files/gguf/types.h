/* GGUF's numbers for the types of tensors. */
#pragma once

#include "model/files/tensor.h"

/* Gives a tensor that has its shape the type of that number. One that Sheaf cannot read is refused
 * by name. */
bool gguf_type_apply(uint32_t number, struct tensor *tensor, struct error *error);

/* What a stored tensor takes in the file. */
uint64_t gguf_type_bytes(const struct tensor *tensor);
