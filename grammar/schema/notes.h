/* Sentences about what a schema says and Sheaf does not enforce as written. Each becomes a key of
 * the object `notes`, so that none is repeated. */
#pragma once

#include "base/json.h"

void schema_note_keyword(json_t *notes, const char *name);
void schema_note_format(json_t *notes, const char *name);

/* For an array with uniqueItems, given the schema of its items or NULL. */
void schema_note_unique_items(json_t *notes, const json_t *items);
