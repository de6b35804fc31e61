/* A schema of any draft, checked and rewritten in one dialect, which later stages trust.
 *
 * The dialect is draft 2020-12 without annotations. `if` and `dependentSchemas` have become `anyOf`
 * and `not`, and `not` holds a list of schemas, none of which may match. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"
#include "base/number_map.h"

enum {
    SCHEMA_MAX_DEPTH = 64,
    SCHEMA_MAX_SUBSCHEMAS = 20000,
};

struct schema_document {
    json_t *root;
    json_t *notes; /* as keys, sentences about what is not enforced */

    /* Each is [the subschema, its JSON pointer, what its $ref names, the keyword it came from]. */
    json_t *entries;
    struct number_map entry_numbers; /* by a subschema's address, from 1 */

    bool ignores_siblings; /* it has keywords beside a $ref, to which its draft gives no meaning */
};

void schema_document_close(struct schema_document *document);

/* Takes a subschema, and records its JSON pointer. */
void schema_document_add(struct schema_document *document, json_t *schema, const char *place);

/* Records what the schema's $ref names. */
void schema_document_link(struct schema_document *document, const json_t *schema, json_t *target);

/* The subschemas, in the order that they were added. */
json_t *schema_document_at(const struct schema_document *document, size_t index);

const char *schema_document_place(const struct schema_document *document, const json_t *schema);

/* Takes and returns a schema that was made from `keyword` of `source`, where errors will point. */
json_t *schema_document_derive(struct schema_document *document, json_t *made, const json_t *source,
                               const char *keyword);

/* What the schema's $ref names; NULL when it has none. */
json_t *schema_document_target(const struct schema_document *document, const json_t *schema);

/* The part of the schema that a validator of its draft applies. */
json_t *schema_document_validated(const struct schema_document *document, json_t *schema);

/* Fails with the JSON pointer of `keyword` in `schema`, and the reason. */
bool schema_document_refuse(const struct schema_document *document, const json_t *schema,
                            const char *keyword, const char *reason, struct error *error);
