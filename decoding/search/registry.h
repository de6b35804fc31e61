/* Which search the settings choose. */
#pragma once

#include "decoding/search/search.h"

const struct search *search_for(const struct settings *settings);
