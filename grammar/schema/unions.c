#include "grammar/schema/unions.h"

enum {
    BRANCH_STEPS = 10
};

bool schema_union_find(const struct schema_set *set, struct schema_union *out)
{
    for (size_t i = 0; i < set->count; i++) {
        const json_t *any = json_object_get(set->parts[i], "anyOf");
        if (any != NULL && !set->progress[i].has_any_branch) {
            *out = (struct schema_union){*set, set->parts[i], any, false};
            out->rest.progress[i].has_any_branch = true;
            return true;
        }

        const json_t *one = json_object_get(set->parts[i], "oneOf");
        if (one != NULL && !set->progress[i].has_one_branch) {
            *out = (struct schema_union){*set, set->parts[i], one, true};
            out->rest.progress[i].has_one_branch = true;
            return true;
        }
    }
    return false;
}

struct schema_set schema_set_joined(struct schema_translation *translation,
                                    const struct schema_set *set, json_t *schema, bool is_for_proof)
{
    struct schema_set both = *set;
    both.is_for_proof |= is_for_proof;
    schema_spend(translation, BRANCH_STEPS);
    schema_set_add(translation, &both, schema);
    return both;
}

struct schema_set schema_union_branch(struct schema_translation *translation,
                                      const struct schema_union *open, size_t index)
{
    return schema_set_joined(translation, &open->rest, json_array_get(open->branches, index),
                             false);
}
