/* oneOf is anyOf when no instance satisfies two branches, and is refused unless that can be proved:
 * from types, from listed values, or from a property that tells the branches apart. */
#include "grammar/schema/unions.h"

#include <stdlib.h>

#include "grammar/schema/values.h"

enum {
    MAX_PROOF_DEPTH = 6,
    BRANCH_STEPS = 10,
};

struct open_union {
    struct schema_set rest; /* the set, with this union settled */
    const json_t *schema;
    const json_t *branches;
    bool is_exclusive;
};

/* The tags are names of properties. Branches that differ only in an optional constant, as Pydantic
 * writes `kind: Literal["cat"] = "cat"`, are disjoint once it is made to appear. */
struct proof {
    struct schema_translation *translation;
    json_t *tags; /* gains the names that must be required; NULL where none may be */
    int depth;
};

static bool find_union(const struct schema_set *set, struct open_union *out)
{
    for (size_t i = 0; i < 2 * set->count; i++) {
        bool is_exclusive = i % 2 == 1;
        uint8_t bit = is_exclusive ? 2 : 1;
        const json_t *schema = set->parts[i / 2];
        const json_t *branches = json_object_get(schema, is_exclusive ? "oneOf" : "anyOf");

        if (branches != NULL && (set->settled[i / 2] & bit) == 0) {
            *out = (struct open_union){*set, schema, branches, is_exclusive};
            out->rest.settled[i / 2] |= bit;
            return true;
        }
    }
    return false;
}

static struct schema_set branch_at(struct schema_translation *translation,
                                   const struct open_union *open, size_t index)
{
    struct schema_set branch = open->rest;
    schema_spend(translation, BRANCH_STEPS);
    schema_set_add(translation, &branch, json_array_get(open->branches, index));
    return branch;
}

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

static bool branches_differ(struct proof proof, const struct open_union *open,
                            const struct schema_set *other)
{
    proof.depth++;
    for (size_t i = 0; i < json_array_size(open->branches); i++) {
        struct schema_set branch = branch_at(proof.translation, open, i);
        if (!are_disjoint(proof, &branch, other)) {
            return false;
        }
    }
    return true;
}

/* False means only that there is no proof. */
static bool are_disjoint(struct proof proof, const struct schema_set *a, const struct schema_set *b)
{
    if (proof.depth > MAX_PROOF_DEPTH || !schema_spend(proof.translation, BRANCH_STEPS)) {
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

    struct open_union open;
    if (find_union(a, &open)) {
        return branches_differ(proof, &open, b);
    }
    return find_union(b, &open) && branches_differ(proof, &open, a);
}

/* Proves that what is written for the branch satisfies no other, and requires the tags that the
 * proof needs. */
static void isolate(struct schema_translation *translation, const struct open_union *open,
                    size_t index, struct schema_set *branch)
{
    struct proof plain = {.translation = translation};
    struct proof tagged = {.translation = translation, .tags = json_object()};

    for (size_t i = 0; i < json_array_size(open->branches) && !translation->has_failed; i++) {
        struct schema_set other = branch_at(translation, open, i);
        if (i != index && !are_disjoint(plain, branch, &other) &&
            !are_disjoint(tagged, branch, &other)) {
            schema_refuse(translation, open->schema, "oneOf",
                          "branches %zu and %zu may overlap; use anyOf, or give each a property "
                          "with its own const",
                          index, i);
        }
    }

    if (json_object_size(tagged.tags) > 0) {
        json_t *names = json_array();
        for (void *at = json_object_iter(tagged.tags); at != NULL;
             at = json_object_iter_next(tagged.tags, at)) {
            json_array_append_new(names, json_string(json_object_iter_key(at)));
        }

        json_t *requirement = json_pack("{s:o}", "required", names);
        json_array_append_new(translation->additions, requirement);
        schema_set_add(translation, branch, requirement);
    }
    json_decref(tagged.tags);
}

bool schema_union(struct schema_translation *translation, const struct schema_set *set,
                  grammar_node *out)
{
    struct open_union open;
    if (!find_union(set, &open)) {
        return false;
    }

    size_t count = json_array_size(open.branches);
    grammar_node *nodes = memory_allocate(count, sizeof *nodes);
    for (size_t i = 0; i < count; i++) {
        struct schema_set branch = branch_at(translation, &open, i);
        if (open.is_exclusive) {
            isolate(translation, &open, i, &branch);
        }
        nodes[i] = schema_set_rule(translation, &branch);
    }

    *out = grammar_choice(translation->builder, nodes, count);
    free(nodes);
    return true;
}
