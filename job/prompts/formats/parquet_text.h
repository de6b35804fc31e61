/* Some writers of Parquet do not mark text as such. DuckDB would print it with escapes such as
 * \xC3, which suit bytes that are carried along, but not a prompt. */
#pragma once

#include <jansson.h>

#include "job/prompts/field_picker.h"

/* What to select from a file with these pairs of [name, type], so that the bytes in the fields that
 * the job names are text. To free(); NULL if there are no such bytes. */
char *parquet_text_selection(const json_t *column_types, const struct field_picker *picker);
