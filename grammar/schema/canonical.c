#include "grammar/schema/canonical.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/schema/patterns.h"

enum {
    MAX_TRAILING_ZEROS = 6,
    NAMES_PER_STEP = 16,
};

grammar_node schema_canonical_rule(struct schema_translation *translation,
                                   const struct schema_set *set)
{
    /* The items of all arrays are in one notation, so one canonical form serves. */
    const struct schema_text *own = translation->rule_text;
    struct schema_text *values = &translation->canonical_values;
    struct schema_text *keys = &translation->canonical_keys;
    if (!values->is_canonical) {
        *values = schema_text_canonical(own);
        *keys = schema_text_canonical(schema_text_of_keys(own));
        values->of_members = keys->of_members = values;
        values->of_keys = keys->of_keys = keys;
    }

    translation->rule_text = values;
    grammar_node node = schema_set_rule(translation, set);
    translation->rule_text = own;
    return node;
}

static grammar_node trailing_zeros(struct grammar_builder *builder, uint32_t least)
{
    return grammar_repeat(builder, grammar_ignored_byte(builder, '0'), least, MAX_TRAILING_ZEROS);
}

static grammar_node point_and_zeros(struct grammar_builder *builder)
{
    return SEQUENCE(builder, grammar_ignored_byte(builder, '.'), trailing_zeros(builder, 1));
}

static grammar_node numerals_like(struct schema_translation *translation,
                                  const struct language *numerals, const char *pattern)
{
    const struct language *like =
        schema_pattern_matches(translation, (struct schema_pattern){pattern, NULL, "uniqueItems"});
    return language_node(translation, language_combine(translation, numerals, LANGUAGE_BOTH, like));
}

grammar_node schema_canonical_numbers(struct schema_translation *translation,
                                      const struct language *numerals, bool may_have_point)
{
    struct grammar_builder *builder = translation->builder;
    grammar_node whole = numerals_like(translation, numerals, "^-?[0-9]+$");
    if (!may_have_point) {
        return whole;
    }

    /* With more digits, a point could round two whole numbers to one double. */
    grammar_node short_whole = numerals_like(translation, numerals, "^-?[0-9]{1,15}$");
    grammar_node fraction = numerals_like(translation, numerals, "^-?[0-9]+\\.[0-9]*[1-9]$");
    return CHOICE(builder, whole, SEQUENCE(builder, short_whole, point_and_zeros(builder)),
                  SEQUENCE(builder, fraction, trailing_zeros(builder, 0)));
}

/* The fewest decimals that read as the number, to free(). */
static char *shortest_decimal(double number)
{
    for (int decimals = 0;; decimals++) {
        char *text = memory_format("%.*f", decimals, number == 0 ? 0 : number);
        if (strtod(text, NULL) == number) {
            return text;
        }
        free(text);
    }
}

grammar_node schema_canonical_number(struct schema_translation *translation, json_t *number)
{
    struct grammar_builder *builder = translation->builder;
    if (json_is_integer(number)) {
        return schema_text_value(&translation->text, number);
    }

    char *text = shortest_decimal(json_real_value(number));
    grammar_node zeros = strchr(text, '.') != NULL
                             ? trailing_zeros(builder, 0)
                             : CHOICE(builder, GRAMMAR_EMPTY, point_and_zeros(builder));
    grammar_node node = SEQUENCE(builder, grammar_string(builder, text), zeros);
    free(text);
    return node;
}

/* The size of the list if the name is not in it. */
static size_t find_name(const json_t *list, const char *name)
{
    size_t place = 0;
    while (place < json_array_size(list) &&
           strcmp(json_string_value(json_array_get(list, place)), name) != 0) {
        place++;
    }
    return place;
}

/* Each new name goes right after the one before it, which keeps the schema's order if any can. */
static void add_names(struct schema_translation *translation, json_t *order, json_t *names)
{
    size_t next = 0;
    for (void *at = json_object_iter(names);
         at != NULL && schema_spend(translation, 1 + json_array_size(order) / NAMES_PER_STEP);
         at = json_object_iter_next(names, at)) {
        size_t place = find_name(order, json_object_iter_key(at));
        if (place == json_array_size(order)) {
            json_array_insert_new(order, next, json_string(json_object_iter_key(at)));
            place = next;
        }
        next = place + 1;
    }
}

void schema_canonical_order(struct schema_translation *translation, json_t *names)
{
    json_t *order = json_object_get(translation->memory, "order of keys");
    if (order == NULL) {
        order = json_array();
        json_object_set_new(translation->memory, "order of keys", order);
    }
    add_names(translation, order, names);

    /* A key that is set anew goes to the end. */
    for (size_t i = 0; i < json_array_size(order); i++) {
        const char *name = json_string_value(json_array_get(order, i));
        json_t *value = json_incref(json_object_get(names, name));
        if (value != NULL) {
            json_object_del(names, name);
            json_object_set_new(names, name, value);
        }
    }
}
