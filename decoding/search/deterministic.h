/* What the searches that draw nothing have in common. */
#pragma once

#include "decoding/settings/settings.h"

bool deterministic_always(const struct settings *settings);

/* Whether such a search reads a setting, leaving aside those of its own family. */
bool deterministic_reads(const struct settings *settings, const struct setting *setting);
