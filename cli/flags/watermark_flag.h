/* The watermarks that a job's points name. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "sheaf.pb-c.h"

/* A new object whose keys are their names. */
json_t *watermark_flag_names(const Sheaf__JobHeader *header);

/* Fails unless this host has the key of each. */
bool watermark_flag_check_keys(const Sheaf__JobHeader *header, struct error *error);
