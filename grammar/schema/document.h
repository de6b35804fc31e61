/* A parsed schema in which every subschema that can apply has been checked: its keywords are known
 * and well formed, and its references lead somewhere. Later stages trust that. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"

enum {
    SCHEMA_MAX_DEPTH = 64,
    SCHEMA_MAX_SUBSCHEMAS = 20000,
};

struct schema_document {
    json_t *root;
    json_t *places;  /* by a subschema's address: its JSON pointer */
    json_t *targets; /* by a subschema's address: what its $ref names */
};

/* Takes `root`. Close the document even after a failure. */
bool schema_document_open(struct schema_document *document, json_t *root, struct error *error);

void schema_document_close(struct schema_document *document);

/* What the schema's $ref names; NULL when it has none. */
json_t *schema_document_target(const struct schema_document *document, const json_t *schema);

/* Fails with the JSON pointer of `keyword` in `schema`, and the reason. */
bool schema_document_refuse(const struct schema_document *document, const json_t *schema,
                            const char *keyword, const char *reason, struct error *error);
