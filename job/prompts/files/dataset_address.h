/* The address of files of a data set on the hub: hf://datasets/OWNER/NAME[@REVISION][/PATTERN]. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether the text is meant as one, however malformed. */
bool dataset_address_is(const char *text);

/* Returns the repository's name for hub_open, to free(), and points `*pattern` into the text. */
char *dataset_address_parse(const char *text, const char **pattern, struct error *error);
