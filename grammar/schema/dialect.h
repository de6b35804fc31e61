/* Rewrites the keywords of every draft as the few that later stages know. */
#pragma once

#include "grammar/schema/document.h"

/* Changes one subschema, whose keywords are well formed and whose own subschemas are rewritten. */
bool schema_dialect_rewrite(struct schema_document *document, json_t *schema, struct error *error);
