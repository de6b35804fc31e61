/* The architectures that Sheaf runs. */
#pragma once

#include "model/architecture/architecture.h"

/* The one that a config.json names. */
const struct architecture *architecture_find(const json_t *config, struct error *error);
