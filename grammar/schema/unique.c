#include "grammar/schema/unique.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "grammar/schema/arrays.h"
#include "grammar/schema/branches.h"
#include "grammar/schema/fit.h"
#include "grammar/schema/instances.h"
#include "grammar/schema/numbers.h"
#include "grammar/schema/objects.h"
#include "grammar/schema/patterns.h"
#include "grammar/schema/proofs.h"
#include "grammar/schema/properties.h"
#include "grammar/schema/strings.h"
#include "grammar/schema/values.h"

enum {
    ITEM_CLASSES = 1500,
    CONTAINER_CLASSES = 120,
    MEMBERS_IN_CLASSES = 1200, /* classes times properties, since each class has them all */
};

struct division {
    struct schema_translation *translation;
    struct schema_sets leaves;
    unsigned *kinds; /* by leaf: those of its instances that are not listed */
    size_t most;
    bool is_member; /* of an item, and not an item */
    struct schema_classes *out;
};

static void divide(struct division division, const struct schema_set *set);

/* Whether a listed value may also be among the instances that are not. */
static bool is_covered(const struct division *division, json_t *value)
{
    for (size_t i = 0; i < division->leaves.count; i++) {
        if ((division->kinds[i] & schema_kind_of(value)) != 0 &&
            schema_value_fits(division->translation, &division->leaves.sets[i], value)) {
            return true;
        }
    }
    return false;
}

/* `lists` has an array of values for each leaf. */
static void add_values(const struct division *division, const json_t *lists)
{
    struct schema_translation *translation = division->translation;
    json_t *strings = json_object();
    json_t *others = json_array();

    for (size_t leaf = 0; leaf < division->leaves.count; leaf++) {
        const json_t *values = json_array_get(lists, leaf);
        for (size_t i = 0; i < json_array_size(values) && !translation->has_failed; i++) {
            json_t *value = json_array_get(values, i);
            const char *text = json_string_value(value);
            bool is_known = text != NULL ? json_object_get(strings, text) != NULL
                                         : schema_values_hold(translation, others, value);
            if (is_known || is_covered(division, value)) {
                continue;
            }

            grammar_node node = schema_value(translation, &division->leaves.sets[leaf], value);
            schema_classes_add(division->out, node);
            if (node != GRAMMAR_NOTHING && text != NULL) {
                json_object_set(strings, text, value);
            } else if (node != GRAMMAR_NOTHING) {
                json_array_append(others, value);
            }
        }
    }
    json_decref(strings);
    json_decref(others);
}

static const struct language *either(struct schema_translation *translation,
                                     const struct language *so_far, const struct language *more)
{
    return so_far != NULL ? language_combine(translation, so_far, LANGUAGE_EITHER, more) : more;
}

static void add_strings_and_numbers(const struct division *division)
{
    struct schema_translation *translation = division->translation;
    const struct language *strings = NULL;
    const struct language *numbers = NULL;
    for (size_t i = 0; i < division->leaves.count; i++) {
        const struct schema_set *leaf = &division->leaves.sets[i];
        unsigned kinds = division->kinds[i];
        if (kinds & SCHEMA_STRING) {
            strings = either(translation, strings, schema_strings_of_any(translation, leaf, 1));
        }
        if (kinds & SCHEMA_NUMBER) {
            numbers = either(translation, numbers,
                             schema_number_language(translation, leaf, kinds & SCHEMA_NUMBER));
        }
    }

    if (strings != NULL) {
        grammar_node quote = translation->text.quote;
        schema_classes_of_language(translation, strings, division->most, quote, quote,
                                   division->out);
    }
    if (numbers != NULL) {
        /* 1.50 equals 1.5, so only one of them may be written. */
        struct schema_pattern shortest = {"^-?[0-9]+(\\.[0-9]*[1-9])?$", NULL, "uniqueItems"};
        numbers = language_combine(translation, numbers, LANGUAGE_BOTH,
                                   schema_pattern_matches(translation, shortest));
        schema_classes_of_language(translation, numbers, division->most, GRAMMAR_EMPTY,
                                   GRAMMAR_EMPTY, division->out);
    }
}

struct key_property {
    const char *name;
    struct schema_classes classes;
};

/* Makes `best` the property that has the most classes, among those that are required or not. */
static void find_key_property(struct schema_translation *translation, const struct schema_set *set,
                              json_t *names, bool is_required, struct key_property *best)
{
    const struct schema_text *own = translation->rule_text;
    schema_use_texts(translation, schema_text_of_members(own), schema_text_of_members(own));
    size_t most = size_min(CONTAINER_CLASSES, MEMBERS_IN_CLASSES / (json_object_size(names) + 1));

    for (void *at = json_object_iter(names); at != NULL && best->classes.count < most;
         at = json_object_iter_next(names, at)) {
        if (json_is_true(json_object_iter_value(at)) != is_required) {
            continue;
        }

        struct key_property next = {.name = json_object_iter_key(at)};
        struct schema_set value = schema_set_property(translation, set, next.name);
        divide(
            (struct division){
                .translation = translation, .most = most, .is_member = true, .out = &next.classes},
            &value);

        bool is_better = next.classes.count > size_max(best->classes.count, 1);
        free(is_better ? best->classes.nodes : next.classes.nodes);
        *best = is_better ? next : *best;
    }
    schema_use_texts(translation, own, own);
}

/* Objects are told apart by one property. */
static void add_objects(const struct division *division, const struct schema_set *set)
{
    struct schema_translation *translation = division->translation;
    json_t *names = schema_set_names(translation, set);
    struct key_property key = {0};
    if (!division->is_member) {
        find_key_property(translation, set, names, true, &key);
    }
    if (!division->is_member && key.name == NULL) {
        find_key_property(translation, set, names, false, &key);
    }

    for (size_t i = 0; i < key.classes.count && !translation->has_failed; i++) {
        schema_classes_add(division->out,
                           schema_object_with(translation, set, key.name, key.classes.nodes[i]));
    }
    schema_classes_add(division->out,
                       schema_object_with(translation, set, key.name, GRAMMAR_NOTHING));
    free(key.classes.nodes);
    json_decref(names);
}

/* Arrays are told apart by their first item. */
static void add_arrays(const struct division *division, const struct schema_set *set)
{
    struct schema_translation *translation = division->translation;
    const struct schema_text *own = translation->rule_text;
    struct schema_set item = schema_set_item(translation, set, 0);
    struct schema_classes firsts = {0};

    schema_use_texts(translation, schema_text_of_members(own), schema_text_of_members(own));
    divide((struct division){.translation = translation,
                             .most = CONTAINER_CLASSES,
                             .is_member = true,
                             .out = &firsts},
           &item);
    schema_use_texts(translation, own, own);

    for (size_t i = 0; i < firsts.count && !translation->has_failed; i++) {
        schema_classes_add(division->out, schema_array_with(translation, set, &firsts.nodes[i]));
    }
    schema_classes_add(division->out, schema_array_with(translation, set, NODES(GRAMMAR_NOTHING)));
    free(firsts.nodes);
}

/* Whether no earlier leaf can have an instance of this kind that the leaf has too. */
static bool stands_apart(const struct division *division, size_t leaf, unsigned kind)
{
    const struct schema_set *sets = division->leaves.sets;
    for (size_t i = 0; i < leaf; i++) {
        if ((division->kinds[i] & kind) != 0 &&
            !schema_are_disjoint(division->translation, &sets[leaf], &sets[i], NULL)) {
            return false;
        }
    }
    return true;
}

/* There is one for each kind, so that the sets of a recursive schema come round again. */
static json_t *only_kind(struct schema_translation *translation, unsigned kind)
{
    const char *name = kind == SCHEMA_ARRAY ? "array" : "object";
    if (json_object_get(translation->memory, name) == NULL) {
        json_object_set_new(translation->memory, name, json_pack("{ss}", "type", name));
    }
    return json_object_get(translation->memory, name);
}

/* If any of the leaves may overlap, they all share one class. */
static void add_containers(const struct division *division, unsigned kind)
{
    struct schema_translation *translation = division->translation;
    bool are_apart = true;
    for (size_t i = 0; i < division->leaves.count; i++) {
        are_apart =
            are_apart && ((division->kinds[i] & kind) == 0 || stands_apart(division, i, kind));
    }

    grammar_node shared = GRAMMAR_NOTHING;
    for (size_t i = 0; i < division->leaves.count; i++) {
        const struct schema_set *leaf = &division->leaves.sets[i];
        if ((division->kinds[i] & kind) == 0) {
            continue;
        }
        if (kind == SCHEMA_OBJECT && are_apart) {
            add_objects(division, leaf);
            continue;
        }
        if (are_apart && !division->is_member && schema_set_find(leaf, "uniqueItems") == NULL) {
            add_arrays(division, leaf);
            continue;
        }

        /* By way of a rule, since the items may hold arrays like their own. */
        struct schema_set narrowed = *leaf;
        schema_set_add(translation, &narrowed, only_kind(translation, kind));
        grammar_node node = schema_set_rule(translation, &narrowed);
        if (are_apart) {
            schema_classes_add(division->out, node);
        } else {
            shared = CHOICE(translation->builder, shared, node);
        }
    }
    schema_classes_add(division->out, shared);
}

static void divide(struct division division, const struct schema_set *set)
{
    schema_leaves(division.translation, set, &division.leaves);
    division.kinds = memory_allocate(division.leaves.count, sizeof *division.kinds);
    json_t *lists = json_array();
    for (size_t i = 0; i < division.leaves.count; i++) {
        json_array_append_new(lists,
                              schema_instance_values(division.translation, &division.leaves.sets[i],
                                                     &division.kinds[i]));
    }

    add_values(&division, lists);
    add_strings_and_numbers(&division);
    add_containers(&division, SCHEMA_ARRAY);
    add_containers(&division, SCHEMA_OBJECT);

    json_decref(lists);
    free(division.kinds);
    free(division.leaves.sets);
}

grammar_node schema_distinct_items(struct schema_translation *translation,
                                   const struct schema_rule *rule)
{
    struct schema_classes classes = {0};
    divide((struct division){.translation = translation, .most = ITEM_CLASSES, .out = &classes},
           &rule->set);

    grammar_node items = grammar_distinct(translation->builder, classes.nodes, classes.count,
                                          rule->separator, rule->counts.least, rule->counts.most);
    free(classes.nodes);
    return items;
}
