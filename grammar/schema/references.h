/* What each $ref of a document names: by a JSON pointer, an anchor, or the URI of an $id. */
#pragma once

#include "base/json.h"
#include "base/number_map.h"

/* Drafts, in order. */
enum schema_draft {
    DRAFT_3,
    DRAFT_4,
    DRAFT_7,    /* and 6 */
    DRAFT_2020, /* and 2019 */
};

struct schema_references {
    enum schema_draft draft;
    json_t *named;           /* by URI: [the subschema, its JSON pointer] */
    json_t *bases;           /* URIs */
    struct number_map scope; /* by an object's address: its index in `bases` */
};

/* `root` must outlive the result. */
struct schema_references schema_references_find(json_t *root);

void schema_references_free(struct schema_references *references);

/* What the $ref of `schema` names, and in `place` its JSON pointer, to free(). NULL, with the
 * reason, when it names nothing in the document. */
json_t *schema_references_follow(const struct schema_references *references, const json_t *schema,
                                 char **place, const char **reason);
