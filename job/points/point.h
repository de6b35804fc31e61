/* A point of a header: one combination of settings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "decoding/settings/settings.h"
#include "sheaf.pb-c.h"

/* Describes checked settings; `given` is the object that made them, before the job's defaults.
 * The point is freed with its header. */
Sheaf__Point *point_create(uint32_t id, const char *name, const json_t *given,
                           const struct settings *settings);

/* Whether the points' resolved settings are those for a conversation. */
bool point_is_for_chat(const Sheaf__Seal *seal);

/* These read a point back: what the job gives it, unchecked, and that with the job's defaults,
 * checked. `seal` is the whole job's. The caller frees `out` with settings_free whether or not they
 * succeed. */
bool point_given_settings(const Sheaf__Point *point, struct plugin *plugin, struct settings *out,
                          struct error *error);
bool point_settings(const Sheaf__Seal *seal, const Sheaf__Point *point, struct settings *out,
                    struct error *error);
