/* A point of a header: one combination of settings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "decoding/settings.h"
#include "sheaf.pb-c.h"

/* Describes checked settings; `given` is the object that made them. Every part comes from malloc.
 */
Sheaf__Point *point_create(uint32_t id, const char *name, const json_t *given,
                           const struct settings *settings);

/* Reads a point back. The caller frees `out` with settings_free whether or not this succeeds. */
bool point_settings(const Sheaf__Point *point, struct settings *out, struct error *error);
