/* The settings that belong to no rule: those of length, searches, sources, drafters and records. */
#pragma once

#include "decoding/settings/setting.h"

/* It ends with a section that has no rows. */
extern const struct setting_section general_sections[];
