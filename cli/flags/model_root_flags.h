/* --model-root DIR, which may be repeated. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cli/arguments.h"
#include "job/models/model_roots.h"

extern const struct flag_group model_root_flags;

/* Free `out` whether or not this succeeds. */
bool model_root_flags_read(const struct arguments *arguments, struct model_roots *out,
                           struct error *error);
