/* What the searches that use no random numbers have in common. */
#pragma once

#include "decoding/settings/setting.h"

bool deterministic_always(const struct settings *settings);

/* Whether such a search reads a setting, leaving aside those of its own group. */
bool deterministic_reads(const struct settings *settings, const struct setting *setting);
