/* LoRA and other adapters, which Sheaf does not apply. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/files/hub.h"

/* Fails if the model has an adapter's files, without downloading any weights. The hub is asked once
 * for each commit; while it is out of reach, the cache decides. Errors name the model. */
bool adapter_refuse(const char *name, const struct hub_options *options, struct error *error);
