/* LoRA and other adapters, which Sheaf does not apply. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/files/origin.h"

/* Fails if the model has an adapter's files, without downloading any weights. While the hub is out
 * of reach, the cache decides. */
bool adapter_refuse(const struct origin *origin, struct error *error);
