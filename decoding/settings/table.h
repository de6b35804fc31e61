/* The table of all settings: the general ones, and those that the rules declare. It is
 * built on first use and never changes, so any thread may read it. */
#pragma once

#include "decoding/settings/setting.h"

/* In the order of help; rows of one group are together. */
size_t setting_count(void);
const struct setting *setting_at(size_t index);
const char *setting_group_name(enum setting_group group);

/* For an unknown name these give setting_count(), and NULL. */
size_t setting_index(const char *name);
const struct setting *setting_find(const char *name);

/* What help gives as the default; NULL for off or empty. */
const char *setting_default_text(const struct setting *setting);

/* Whether its flag needs no value, and whether its flag may be repeated to make a list. */
bool setting_is_switch(const struct setting *setting);
bool setting_is_list(const struct setting *setting);

bool setting_is_integer(const struct setting *setting);
