#include "grammar/schema/instances.h"

#include <stdlib.h>

#include "grammar/schema/arrays.h"
#include "grammar/schema/classes.h"
#include "grammar/schema/numbers.h"
#include "grammar/schema/objects.h"
#include "grammar/schema/strings.h"
#include "grammar/schema/unions.h"
#include "grammar/schema/values.h"

/* An array or an object cannot be kept from equalling one that is ruled out. */
static unsigned kinds_given_up(struct schema_translation *translation, const struct schema_set *set)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < set->count; i++) {
        const json_t *values = json_object_get(set->parts[i], KEYWORD_NOT_ENUM);
        for (size_t j = 0; j < json_array_size(values) && schema_spend(translation, 1); j++) {
            unsigned kind = schema_kind_of(json_array_get(values, j));
            if (kind == SCHEMA_ARRAY || kind == SCHEMA_OBJECT) {
                kinds |= kind;
                schema_narrow(translation, set->parts[i], "not");
            }
        }
    }
    return kinds;
}

json_t *schema_instance_values(struct schema_translation *translation, const struct schema_set *set,
                               unsigned *other_kinds)
{
    *other_kinds = 0;
    json_t *values = schema_values_listed(translation, set);
    if (values != NULL) {
        return values;
    }

    unsigned kinds = schema_set_kinds(set);
    values = json_array();
    if (kinds & SCHEMA_NULL) {
        json_array_append(values, json_null());
    }
    if (kinds & SCHEMA_BOOLEAN) {
        json_array_append(values, json_true());
        json_array_append(values, json_false());
    }
    *other_kinds = kinds & ~(SCHEMA_NULL | SCHEMA_BOOLEAN | kinds_given_up(translation, set));
    return values;
}

static void add_plain_instances(struct schema_translation *translation,
                                const struct schema_set *set, struct schema_classes *out)
{
    unsigned kinds = 0;
    json_t *values = schema_instance_values(translation, set, &kinds);
    for (size_t i = 0; i < json_array_size(values) && !translation->has_failed; i++) {
        schema_classes_add(out, schema_value(translation, set, json_array_get(values, i)));
    }
    json_decref(values);

    if (kinds & SCHEMA_NUMBER) {
        schema_classes_add(out, schema_number(translation, set, kinds & SCHEMA_NUMBER));
    }
    if (kinds & SCHEMA_STRING) {
        schema_classes_add(out, schema_string(translation, set));
    }
    if (kinds & SCHEMA_ARRAY) {
        schema_classes_add(out, schema_array(translation, set));
    }
    if (kinds & SCHEMA_OBJECT) {
        schema_classes_add(out, schema_object(translation, set));
    }
}

grammar_node schema_instance(struct schema_translation *translation, const struct schema_set *set)
{
    struct schema_classes choices = {0};
    struct schema_sets branches = {0};
    if (!schema_branches(translation, set, &branches)) {
        add_plain_instances(translation, set, &choices);
    }
    for (size_t i = 0; i < branches.count; i++) {
        schema_classes_add(&choices, schema_set_rule(translation, &branches.sets[i]));
    }

    grammar_node node = grammar_choice(translation->builder, choices.nodes, choices.count);
    free(branches.sets);
    free(choices.nodes);
    return node;
}
