/* A pattern describes the decoded string, so each of its characters is spelled as JSON spells it.
 */
#include "grammar/schema/strings.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/utf8.h"
#include "grammar/schema/formats.h"
#include "grammar/schema/patterns.h"
#include "grammar/schema/spelling.h"
#include "grammar/schema/values.h"

/* An automaton that counts characters has its states once for each count. To keep it within
 * MAX_COUNTED_STATES, a maxLength is lowered, but not below SURE_LENGTH. */
enum {
    MAX_COUNTED_STATES = 24000,
    MAX_COUNTED_LENGTH = 2048,
    SURE_LENGTH = 128,
};

struct condition {
    struct schema_pattern pattern;
    bool must_miss;
};

struct conditions {
    struct condition all[3 * SCHEMA_MAX_PARTS];
    size_t count;
    struct schema_counts lengths;
    bool has_format;
};

static void add_condition(struct conditions *conditions, struct schema_pattern pattern,
                          bool must_miss)
{
    for (size_t i = 0; pattern.text != NULL && i < conditions->count; i++) {
        const struct condition *known = &conditions->all[i];
        if (known->must_miss == must_miss && strcmp(known->pattern.text, pattern.text) == 0) {
            return;
        }
    }
    if (pattern.text != NULL) {
        conditions->all[conditions->count++] = (struct condition){pattern, must_miss};
    }
}

static void find_conditions(struct schema_translation *translation, const struct schema_set *set,
                            struct conditions *out)
{
    out->count = 0;
    out->has_format = false;
    out->lengths = schema_set_counts(translation, set, "minLength", "maxLength");

    for (size_t i = 0; i < set->count; i++) {
        const json_t *part = set->parts[i];
        const char *wanted = json_string_value(json_object_get(part, "pattern"));
        const char *unwanted = json_string_value(json_object_get(part, KEYWORD_NOT_PATTERN));
        add_condition(out, (struct schema_pattern){wanted, part, "pattern"}, false);
        add_condition(out, (struct schema_pattern){unwanted, part, "pattern"}, true);

        const char *name = json_string_value(json_object_get(part, "format"));
        if (name != NULL) {
            const struct schema_format *format = schema_format_find(name);
            add_condition(out, (struct schema_pattern){format->pattern, part, "format"}, false);
            out->lengths.most = (uint32_t)size_min(out->lengths.most, format->max_length);
            out->has_format = true;
        }
    }
}

static const struct language *language_of(struct schema_translation *translation,
                                          const struct condition *condition)
{
    return condition->must_miss ? schema_pattern_misses(translation, condition->pattern)
                                : schema_pattern_matches(translation, condition->pattern);
}

/* A format is written more narrowly than it is defined, so it may be what leaves no string. */
static void note_format(struct schema_translation *translation, const struct schema_set *set)
{
    const json_t *part = schema_set_find(set, "format");
    if (part != NULL) {
        schema_narrow(translation, part, "format");
    }
}

bool schema_string_fits(struct schema_translation *translation, const struct schema_set *set,
                        const json_t *string)
{
    const char *text = json_string_value(string);
    size_t size = json_string_length(string);
    struct conditions conditions;
    find_conditions(translation, set, &conditions);
    note_format(translation, set);

    size_t length = utf8_count(text, size);
    bool fits = conditions.lengths.least <= length && length <= conditions.lengths.most;
    for (size_t i = 0; fits && i < conditions.count; i++) {
        fits = language_has(language_of(translation, &conditions.all[i]), text, size);
    }
    return fits;
}

static const struct language *unlisted_strings(struct schema_translation *translation,
                                               const struct schema_set *set)
{
    struct conditions conditions;
    find_conditions(translation, set, &conditions);
    const struct language *language =
        language_of_lengths(translation, (struct schema_counts){0, GRAMMAR_UNBOUNDED});

    for (size_t i = 0; i < conditions.count; i++) {
        language = language_combine(translation, language, LANGUAGE_BOTH,
                                    language_of(translation, &conditions.all[i]));
    }
    if (conditions.count > 1) {
        note_format(translation, set);
    }

    struct schema_counts lengths = conditions.lengths;
    if (lengths.most != GRAMMAR_UNBOUNDED) {
        size_t affordable =
            size_min(MAX_COUNTED_STATES / language->state_count, MAX_COUNTED_LENGTH);
        size_t longest = size_max(affordable, (size_t)lengths.least + SURE_LENGTH);
        lengths.most = (uint32_t)size_min(lengths.most, longest);
    }
    language = language_combine(translation, language, LANGUAGE_BOTH,
                                language_of_lengths(translation, lengths));

    for (size_t i = 0; i < set->count; i++) {
        const json_t *ruled_out = json_object_get(set->parts[i], KEYWORD_NOT_ENUM);
        if (ruled_out != NULL) {
            language = language_combine(translation, language, LANGUAGE_FIRST_ONLY,
                                        language_of_words(translation, ruled_out));
        }
    }
    return language;
}

static const struct language *strings_of(struct schema_translation *translation,
                                         const struct schema_set *set)
{
    json_t *values = schema_values_listed(translation, set);
    if (values == NULL && (schema_set_kinds(set) & SCHEMA_STRING)) {
        return unlisted_strings(translation, set);
    }

    json_t *words = json_array();
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_t *value = json_array_get(values, i);
        if (json_is_string(value) && !schema_value_is_ruled_out(translation, set, value) &&
            schema_string_fits(translation, set, value)) {
            json_array_append(words, value);
        }
    }
    const struct language *language = language_of_words(translation, words);
    json_decref(words);
    json_decref(values);
    return language;
}

const struct language *schema_strings_of_any(struct schema_translation *translation,
                                             const struct schema_set *sets, size_t count)
{
    const struct language *language =
        count > 0 ? strings_of(translation, &sets[0]) : language_of_words(translation, NULL);
    for (size_t i = 1; i < count; i++) {
        language = language_combine(translation, language, LANGUAGE_EITHER,
                                    strings_of(translation, &sets[i]));
    }
    return language;
}

static grammar_node contents(struct schema_translation *translation, const struct schema_set *set,
                             const struct conditions *conditions)
{
    struct schema_counts lengths = conditions->lengths;
    bool rules_out_values = schema_set_find(set, KEYWORD_NOT_ENUM) != NULL;
    if (conditions->count == 0 && !rules_out_values) {
        return schema_text_any_string(&translation->text, lengths.least, lengths.most);
    }

    if (conditions->count == 1 && !conditions->all[0].must_miss && !rules_out_values) {
        struct regex_node *tree = schema_pattern_parse(translation, conditions->all[0].pattern);
        grammar_node node = GRAMMAR_NOTHING;
        bool is_done = tree == NULL ||
                       schema_spell(translation, tree, lengths, !conditions->has_format, &node);
        regex_free(tree);
        if (is_done) {
            return node;
        }
    }
    return language_node(translation, unlisted_strings(translation, set));
}

/* What decides the strings of a set, to free(). */
static char *describe(const struct schema_set *set, const struct conditions *conditions)
{
    struct buffer key = {0};
    buffer_append_format(&key, "strings %u %u", conditions->lengths.least,
                         conditions->lengths.most);
    for (size_t i = 0; i < conditions->count; i++) {
        const char *text = conditions->all[i].pattern.text;
        buffer_append_format(&key, " %d %zu %s", conditions->all[i].must_miss, strlen(text), text);
    }
    for (size_t i = 0; i < set->count; i++) {
        const json_t *ruled_out = json_object_get(set->parts[i], KEYWORD_NOT_ENUM);
        if (ruled_out != NULL) {
            buffer_append_format(&key, " not %p", (const void *)ruled_out);
        }
    }
    return buffer_take(&key);
}

grammar_node schema_string(struct schema_translation *translation, const struct schema_set *set)
{
    struct conditions conditions;
    find_conditions(translation, set, &conditions);

    char *key = describe(set, &conditions);
    grammar_node node = schema_recall_node(translation, key);
    if (node == GRAMMAR_NOTHING) {
        grammar_node quote = translation->text.quote;
        node =
            SEQUENCE(translation->builder, quote, contents(translation, set, &conditions), quote);
        schema_remember_node(translation, key, node);
    }
    free(key);
    return node;
}
