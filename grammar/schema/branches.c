/* A branch of oneOf is joined with the negation of each other branch that may overlap it. Negations
 * are settled after unions, when the most is known about the instance. */
#include "grammar/schema/branches.h"

#include <stdlib.h>

#include "grammar/schema/negation.h"
#include "grammar/schema/proofs.h"
#include "grammar/schema/properties.h"
#include "grammar/schema/unions.h"

enum {
    KEPT_SET_STEPS = 30,
    MAX_NEGATED_SETS = 64, /* for one value, after which a negation keeps only its first way */
};

static void append(struct schema_translation *translation, struct schema_sets *list,
                   const struct schema_set *set)
{
    if (!set->is_false && schema_spend(translation, KEPT_SET_STEPS)) {
        list->sets = memory_grow(list->sets, &list->capacity, list->count + 1, sizeof *set);
        list->sets[list->count++] = *set;
    }
}

/* Makes sure that what is written for the branch satisfies no other. */
static void isolate(struct schema_translation *translation, const struct schema_union *open,
                    size_t index, struct schema_set *branch)
{
    json_t *tags = json_object();
    json_t *overlapping = json_array();

    for (size_t i = 0; i < json_array_size(open->branches) && !translation->has_failed; i++) {
        json_t *schema = json_array_get(open->branches, i);
        struct schema_set other = schema_set_joined(translation, &open->rest, schema, true);
        if (i != index && !schema_are_disjoint(translation, branch, &other, NULL) &&
            !schema_are_disjoint(translation, branch, &other, tags)) {
            json_array_append(overlapping, schema);
        }
    }

    if (json_object_size(tags) > 0 || json_array_size(overlapping) > 0) {
        json_t *more = json_pack("{sosO}", "required", schema_names_list(tags), "not", overlapping);
        schema_document_derive(&translation->document, more, open->schema, "oneOf");
        schema_set_add(translation, branch, more);
    }
    json_decref(overlapping);
    json_decref(tags);
}

static void append_violations(struct schema_translation *translation, const struct schema_set *set,
                              json_t *excluded, const json_t *source, struct schema_sets *out)
{
    json_t *ways = schema_violations(translation, set, excluded, source);
    size_t count = json_array_size(ways);
    size_t room = MAX_NEGATED_SETS / (set->sibling_count + 1);
    if (count > room) {
        count = room;
        schema_narrow(translation, source, "not");
    }

    for (size_t i = 0; i < count; i++) {
        struct schema_set branch =
            schema_set_joined(translation, set, json_array_get(ways, i), false);
        branch.sibling_count = (set->sibling_count + 1) * (uint32_t)count - 1;
        append(translation, out, &branch);
    }
    json_decref(ways);
}

static bool settle_negation(struct schema_translation *translation, const struct schema_set *set,
                            struct schema_sets *out)
{
    for (size_t i = 0; i < set->count; i++) {
        const json_t *list = json_object_get(set->parts[i], "not");
        if (set->progress[i].excluded_count == json_array_size(list)) {
            continue;
        }

        struct schema_set rest = *set;
        while (rest.progress[i].excluded_count < json_array_size(list)) {
            json_t *excluded = json_array_get(list, rest.progress[i].excluded_count++);
            struct schema_set other =
                schema_set_joined(translation, &(struct schema_set){0}, excluded, true);
            if (!schema_are_disjoint(translation, &rest, &other, NULL)) {
                append_violations(translation, &rest, excluded, set->parts[i], out);
                return true;
            }
        }
        append(translation, out, &rest);
        return true;
    }
    return false;
}

bool schema_branches(struct schema_translation *translation, const struct schema_set *set,
                     struct schema_sets *out)
{
    struct schema_union open;
    if (!schema_union_find(set, &open)) {
        return settle_negation(translation, set, out);
    }

    for (size_t i = 0; i < json_array_size(open.branches) && !translation->has_failed; i++) {
        struct schema_set branch = schema_union_branch(translation, &open, i);
        if (open.is_exclusive) {
            isolate(translation, &open, i, &branch);
        }
        append(translation, out, &branch);
    }
    return true;
}

void schema_leaves(struct schema_translation *translation, const struct schema_set *set,
                   struct schema_sets *out)
{
    struct schema_sets queue = {0};
    append(translation, &queue, set);
    for (size_t i = 0; i < queue.count; i++) {
        struct schema_set next = queue.sets[i];
        if (!schema_branches(translation, &next, &queue)) {
            append(translation, out, &next);
        }
    }
    free(queue.sets);
}
