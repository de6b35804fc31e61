/* The list of prompt formats. */
#pragma once

#include "job/prompts/formats/format.h"

/* NULL past the last. */
const char *prompt_format_name_at(size_t index);

/* The format that the job names, or else the one for its prompt file's extension. */
const struct prompt_format *prompt_format_choose(const struct job_spec *spec, struct error *error);
