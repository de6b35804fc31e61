/* The "quantization_config" of a model in safetensors. */
#pragma once

#include "model/files/quantisation/scheme.h"

struct quantisation {
    bool is_present;
    struct weight_schemes schemes; /* none if only activations are quantised */
};

/* `config` is all of config.json, perhaps a wrapper's. Refuses by name whatever Sheaf cannot read,
 * and needs no weights for that. */
bool quantisation_read(const json_t *config, struct quantisation *out, struct error *error);
