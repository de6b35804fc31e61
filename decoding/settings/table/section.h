/* The table of settings comes in sections, a file each. A setting's name, range and baseline are
 * public and must last. */
#pragma once

#include "decoding/settings/types/type.h"

struct setting_section {
    const struct setting *rows;
    size_t count;
};

extern const struct setting_section setting_section_length;
extern const struct setting_section setting_section_filters;
extern const struct setting_section setting_section_penalties;
extern const struct setting_section setting_section_searches;
extern const struct setting_section setting_section_sources;
extern const struct setting_section setting_section_constraints;
extern const struct setting_section setting_section_records;
