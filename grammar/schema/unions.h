/* The anyOf and oneOf of a set. */
#pragma once

#include "grammar/schema/translation.h"

/* An anyOf or a oneOf whose branch is not chosen yet. */
struct schema_union {
    struct schema_set rest; /* the set, with this union settled */
    const json_t *schema;
    const json_t *branches;
    bool is_exclusive;
};

bool schema_union_find(const struct schema_set *set, struct schema_union *out);

struct schema_set schema_union_branch(struct schema_translation *translation,
                                      const struct schema_union *open, size_t index);

/* The set with one more schema; with `is_for_proof`, as a set for proofs. */
struct schema_set schema_set_joined(struct schema_translation *translation,
                                    const struct schema_set *set, json_t *schema,
                                    bool is_for_proof);
