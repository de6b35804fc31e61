/* The list of prompt formats. */
#pragma once

#include "job/prompts/formats/format.h"

#define WORKBOOK_ADVICE "save the sheet as \"CSV UTF-8\", and give that file"

/* NULL past the last. */
const char *prompt_format_name_at(size_t index);

/* The format for a file's extension, apart from any .gz or .zst; or NULL. */
const struct prompt_format *prompt_format_of_name(const char *path);

/* The format that is `named`, or if that is NULL the one for the file. */
const struct prompt_format *prompt_format_choose(const char *path, const char *named,
                                                 struct error *error);
