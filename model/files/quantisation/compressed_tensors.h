/* The "quantization_config" that the compressed-tensors package writes, as llm-compressor does. */
#pragma once

#include "model/files/quantisation/scheme.h"

/* Adds the scheme of each of its groups that quantises weights. */
bool compressed_tensors_read(const json_t *settings, struct weight_schemes *out,
                             struct error *error);
