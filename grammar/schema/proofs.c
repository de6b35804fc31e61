#include "grammar/schema/proofs.h"

#include "grammar/schema/properties.h"
#include "grammar/schema/unions.h"
#include "grammar/schema/values.h"

enum {
    MAX_PROOF_DEPTH = 6,
    PROOF_STEPS = 10,
};

struct proof {
    struct schema_translation *translation;
    json_t *tags;
    int depth;
};

static bool are_disjoint(struct proof proof, const struct schema_set *a,
                         const struct schema_set *b);

/* Whether `left` lists its values, and `right` allows none of them. */
static bool values_differ(struct schema_translation *translation, const struct schema_set *left,
                          const struct schema_set *right)
{
    json_t *values = schema_values_listed(translation, left);
    json_t *others = schema_values_listed(translation, right);
    unsigned kinds = schema_set_kinds(right);

    bool differ = values != NULL;
    for (size_t i = 0; differ && i < json_array_size(values); i++) {
        json_t *value = json_array_get(values, i);
        differ = others != NULL ? !schema_values_hold(translation, others, value)
                                : (schema_kind_of(value) & kinds) == 0;
    }

    json_decref(values);
    json_decref(others);
    return differ;
}

static bool lists_values(const struct schema_set *set)
{
    return schema_set_find(set, "const") != NULL || schema_set_find(set, "enum") != NULL;
}

/* Whether the values of a property tell two sets of objects apart. `left` must require it, unless
 * the proof takes tags. */
static bool property_differs(struct proof proof, const struct schema_set *left,
                             const struct schema_set *right)
{
    struct proof inner = {.translation = proof.translation, .depth = proof.depth + 1};
    json_t *names = schema_set_names(proof.translation, left);
    bool differs = false;

    for (void *at = json_object_iter(names); !differs && at != NULL;
         at = json_object_iter_next(names, at)) {
        const char *name = json_object_iter_key(at);
        struct schema_set value = schema_set_property(proof.translation, left, name);
        struct schema_set other = schema_set_property(proof.translation, right, name);

        if (json_is_true(json_object_iter_value(at))) {
            differs = are_disjoint(inner, &value, &other);
        } else if (proof.tags != NULL && lists_values(&value) && lists_values(&other) &&
                   values_differ(proof.translation, &value, &other)) {
            json_object_set_new(proof.tags, name, json_true());
            differs = true;
        }
    }

    json_decref(names);
    return differs;
}

static bool branches_differ(struct proof proof, const struct schema_union *open,
                            const struct schema_set *other)
{
    proof.depth++;
    for (size_t i = 0; i < json_array_size(open->branches); i++) {
        struct schema_set branch = schema_union_branch(proof.translation, open, i);
        if (!are_disjoint(proof, &branch, other)) {
            return false;
        }
    }
    return true;
}

static bool are_disjoint(struct proof proof, const struct schema_set *a, const struct schema_set *b)
{
    if (proof.depth > MAX_PROOF_DEPTH || !schema_spend(proof.translation, PROOF_STEPS)) {
        return false;
    }

    unsigned shared = schema_set_kinds(a) & schema_set_kinds(b);
    if (shared == 0 || values_differ(proof.translation, a, b) ||
        values_differ(proof.translation, b, a)) {
        return true;
    }
    if (shared == SCHEMA_OBJECT &&
        (property_differs(proof, a, b) || property_differs(proof, b, a))) {
        return true;
    }

    struct schema_union open;
    if (schema_union_find(a, &open)) {
        return branches_differ(proof, &open, b);
    }
    return schema_union_find(b, &open) && branches_differ(proof, &open, a);
}

bool schema_are_disjoint(struct schema_translation *translation, const struct schema_set *a,
                         const struct schema_set *b, json_t *tags)
{
    return are_disjoint((struct proof){.translation = translation, .tags = tags}, a, b);
}
