/* The architectures that Sheaf reads from GGUF. */
#pragma once

#include "model/files/gguf/architecture.h"

/* The error lists those that there are. */
const struct gguf_architecture *gguf_registry_find(const char *name, struct error *error);
