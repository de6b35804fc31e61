/* An extra key never spells a declared one, so a declared property appears at most once. Where no
 * keyword describes or counts extra keys, they may repeat each other. The values of one key obey
 * one schema, so the object is valid whichever a parser keeps. */
#include "grammar/schema/extras.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/characters.h"
#include "grammar/scanner.h"
#include "grammar/schema/branches.h"
#include "grammar/schema/patterns.h"
#include "grammar/schema/properties.h"
#include "grammar/schema/strings.h"

enum {
    MAX_AVOIDED_NAME_BYTES = 500
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The rest of a key that is none of `names`, which are sorted, and share their first `offset` bytes
 * with it. */
static grammar_node key_avoiding(struct schema_translation *translation, const char **names,
                                 size_t count, size_t offset)
{
    const struct schema_text *text = &translation->text;
    if (!schema_spend(translation, 1 + count)) {
        return GRAMMAR_NOTHING;
    }

    bool spells_a_name = count > 0 && names[0][offset] == '\0';
    grammar_node key = spells_a_name ? GRAMMAR_NOTHING : GRAMMAR_EMPTY;
    struct range_set taken = {0};

    for (size_t first = spells_a_name, end = first; first < count; first = end) {
        struct scanner name = {
            .text = names[first], .size = strlen(names[first]), .offset_bytes = offset};
        uint32_t code_point = scanner_character(&name);
        while (end < count && strncmp(names[first], names[end], name.offset_bytes) == 0) {
            end++;
        }

        struct range only = {code_point, code_point + 1};
        grammar_node character =
            schema_characters(translation, &(struct range_set){.ranges = &only, .count = 1});
        grammar_node rest =
            key_avoiding(translation, names + first, end - first, name.offset_bytes);
        key = CHOICE(text->builder, key, SEQUENCE(text->builder, character, rest));
        range_set_add(&taken, only);
    }

    characters_invert(&taken);
    grammar_node other =
        count == spells_a_name ? text->character : schema_characters(translation, &taken);
    grammar_node anything = grammar_repeat(text->builder, text->character, 0, GRAMMAR_UNBOUNDED);
    range_set_free(&taken);
    return CHOICE(text->builder, key, SEQUENCE(text->builder, other, anything));
}

/* Any key but the names. */
static grammar_node other_key(struct schema_translation *translation, const struct schema_set *set,
                              json_t *names)
{
    const char **sorted = memory_allocate(json_object_size(names), sizeof *sorted);
    size_t count = 0;
    for (void *at = json_object_iter(names); at != NULL; at = json_object_iter_next(names, at)) {
        sorted[count] = json_object_iter_key(at);
        if (strlen(sorted[count++]) > MAX_AVOIDED_NAME_BYTES) {
            schema_refuse(translation, schema_set_find(set, "additionalProperties"),
                          "additionalProperties",
                          "extra keys cannot be kept apart from a declared name of over %d bytes",
                          MAX_AVOIDED_NAME_BYTES);
        }
    }
    qsort(sorted, count, sizeof *sorted, compare_names);

    grammar_node key = key_avoiding(translation, sorted, count, 0);
    free(sorted);
    return key;
}

/* The keys are divided by which patterns they match, since that decides their values' schemas. */
struct division {
    struct schema_translation *translation;
    const struct schema_set *set;
    bool invites_unmatched;
    struct schema_extras extras;
};

/* Keys that agree on the patterns so far. */
struct key_group {
    const struct language *keys;
    struct schema_set value;
    bool matches_in_part;
    bool matches_any;
};

static void add_member(struct schema_translation *translation, struct schema_extras *extras,
                       grammar_node key, const struct schema_set *value)
{
    const struct schema_text *text = &translation->text;
    extras->members =
        memory_grow(extras->members, &extras->capacity, extras->count + 1, sizeof *extras->members);
    extras->members[extras->count++] = (struct grammar_member){
        .item = SEQUENCE(text->builder, text->quote, key, text->quote),
        .after = SEQUENCE(text->builder, text->colon, schema_set_rule(translation, value)),
    };
}

static void divide_by_part(struct division *division, struct key_group *group, size_t part);

/* `at` walks the patternProperties of a part. This changes the group. */
static void divide(struct division *division, struct key_group *group, size_t part, void *at)
{
    struct schema_translation *translation = division->translation;
    json_t *schema = division->set->parts[part];
    json_t *patterns = json_object_get(schema, "patternProperties");

    for (; at != NULL && !language_is_empty(group->keys);
         at = json_object_iter_next(patterns, at)) {
        struct schema_pattern pattern = {json_object_iter_key(at), schema, "patternProperties"};
        struct key_group matching = {
            .value = group->value, .matches_in_part = true, .matches_any = true};
        matching.keys = language_combine(translation, group->keys, LANGUAGE_BOTH,
                                         schema_pattern_matches(translation, pattern));
        if (!language_is_empty(matching.keys)) {
            schema_set_add(translation, &matching.value, json_object_iter_value(at));
            divide(division, &matching, part, json_object_iter_next(patterns, at));
        }
        group->keys = language_combine(translation, group->keys, LANGUAGE_BOTH,
                                       schema_pattern_misses(translation, pattern));
    }

    if (!group->matches_in_part) {
        schema_set_add(translation, &group->value, json_object_get(schema, "additionalProperties"));
    }
    divide_by_part(division, group, part + 1);
}

static void divide_by_part(struct division *division, struct key_group *group, size_t part)
{
    if (group->value.is_false || language_is_empty(group->keys)) {
        return;
    }

    if (part < division->set->count) {
        json_t *patterns = json_object_get(division->set->parts[part], "patternProperties");
        group->matches_in_part = false;
        divide(division, group, part, json_object_iter(patterns));
    } else if (group->matches_any || division->invites_unmatched) {
        grammar_node key = language_node(division->translation, group->keys);
        add_member(division->translation, &division->extras, key, &group->value);
    }
}

const struct language *schema_set_keys(struct schema_translation *translation,
                                       const struct schema_set *set)
{
    struct schema_set key = {0};
    for (size_t i = 0; i < set->count; i++) {
        schema_set_add(translation, &key, json_object_get(set->parts[i], "propertyNames"));
    }

    struct schema_sets leaves = {0};
    schema_leaves(translation, &key, &leaves);
    const struct language *keys = schema_strings_of_any(translation, leaves.sets, leaves.count);
    free(leaves.sets);
    return keys;
}

static const struct language *undeclared_keys(struct schema_translation *translation,
                                              const struct schema_set *set, json_t *names)
{
    json_t *words = schema_names_list(names);
    const struct language *declared = language_of_words(translation, words);
    json_decref(words);
    return language_combine(translation, schema_set_keys(translation, set), LANGUAGE_FIRST_ONLY,
                            declared);
}

struct schema_extras schema_extras_create(struct schema_translation *translation,
                                          const struct schema_set *set, json_t *names,
                                          uint32_t least_properties)
{
    struct division division = {
        .translation = translation,
        .set = set,
        .invites_unmatched = schema_set_is_open(set) || least_properties > json_object_size(names),
    };

    if (least_properties <= 1 && schema_set_find(set, "patternProperties") == NULL &&
        schema_set_find(set, "propertyNames") == NULL) {
        struct schema_set value = schema_set_property(translation, set, NULL);
        if (!value.is_false && division.invites_unmatched) {
            add_member(translation, &division.extras, other_key(translation, set, names), &value);
        }
        division.extras.may_repeat = true;
        return division.extras;
    }

    struct key_group all = {.keys = undeclared_keys(translation, set, names)};
    divide_by_part(&division, &all, 0);
    return division.extras;
}

grammar_node schema_extras_list(const struct schema_text *text, const struct schema_extras *extras,
                                struct schema_counts counts)
{
    struct grammar_builder *builder = text->builder;
    if (extras->count == 0 || counts.most == 0) {
        return GRAMMAR_NOTHING;
    }
    if (!extras->may_repeat) {
        return grammar_distinct(builder, extras->members, extras->count, text->comma, counts.least,
                                counts.most);
    }

    grammar_node member = SEQUENCE(builder, extras->members[0].item, extras->members[0].after);
    grammar_node another = SEQUENCE(builder, text->comma, member);
    uint32_t most = counts.most == GRAMMAR_UNBOUNDED ? counts.most : counts.most - 1;
    return SEQUENCE(builder, member, grammar_repeat(builder, another, 0, most));
}

void schema_extras_free(struct schema_extras *extras)
{
    free(extras->members);
}
