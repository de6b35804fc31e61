/* The JSON Schema front end (drafts 4 to 2020-12).
 *
 * Every text of the grammar is JSON that the schema accepts. The converse does not hold: keys come
 * in the schema's order, and whitespace and numbers are bounded. docs/reference/json-schema.md has
 * the rest. */
#pragma once

#include "grammar/schema/text.h"

/* Compiles the text of a schema. Bad JSON, a keyword or combination that cannot be enforced, a
 * passed limit and a schema that nothing satisfies are ERROR_BAD_SETTING. The message names the
 * keyword and its JSON pointer. */
struct grammar *schema_compile(const char *text, size_t size, struct error *error);

/* The same as a part of a larger grammar, in the builder and the notation of `text`. With
 * `is_object`, only objects are allowed. It does not check that anything satisfies the schema. */
bool schema_build(const struct schema_text *text, json_t *schema, bool is_object, grammar_node *out,
                  struct error *error);

/* A new object whose keys are sentences about what the schema says and is not enforced as written,
 * such as an unknown keyword. It is far cheaper than compiling, and reports no fault. */
json_t *schema_notes(json_t *schema);
