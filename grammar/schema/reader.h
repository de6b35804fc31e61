/* Checks a schema, and copies each subschema that can apply into a document. */
#pragma once

#include "grammar/schema/document.h"

/* With `drops_siblings`, the keywords that the draft ignores beside $ref are left out. Close the
 * document even after a failure. */
bool schema_document_open(struct schema_document *document, json_t *source, bool drops_siblings,
                          struct error *error);
