/* The architectures that Sheaf runs, and the wrappers that they may come in. */
#pragma once

#include "model/architecture/architecture.h"

/* The architecture of config.json's text model, whose part of that file becomes `settings`. */
const struct architecture *architecture_find(const json_t *config, const json_t **settings,
                                             struct error *error);
