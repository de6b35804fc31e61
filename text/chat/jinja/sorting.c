#include "text/chat/jinja/sorting.h"

#include <utf8proc.h>

#include "base/memory.h"
#include "text/chat/jinja/access.h"
#include "text/chat/jinja/compare.h"
#include "text/chat/jinja/methods.h"
#include "text/tokenizer/unicode.h"

/* The two letters whose lower case is not simply one other letter. */
enum {
    CAPITAL_I_WITH_DOT = 0x130,
    COMBINING_DOT = 0x307,
    CAPITAL_SIGMA = 0x3A3,
    FINAL_SIGMA = 0x3C2,
};

/* Where Unicode 9 had capitals. Later versions added more between these ranges, which only some
 * hosts' utf8proc knows. */
static const struct unicode_range settled_ranges[] = {
    {0x0, 0x1C7F},      {0x1E00, 0x2C2E},   {0x2C60, 0xA7B6},   {0xFF21, 0xFF3A},
    {0x10400, 0x104D3}, {0x10C80, 0x10CB2}, {0x118A0, 0x118BF}, {0x1E900, 0x1E921},
};
static const struct unicode_class settled = {settled_ranges, ARRAY_LENGTH(settled_ranges)};

static uint32_t lower_letter(uint32_t code_point)
{
    bool is_settled = unicode_class_contains(&settled, (int32_t)code_point);
    return is_settled ? (uint32_t)utf8proc_tolower((int32_t)code_point) : code_point;
}

static bool has_case(struct jinja_span character)
{
    int32_t code_point = (int32_t)span_code_point(character);
    return unicode_class_contains(&unicode_uppercase_letters, code_point) ||
           unicode_class_contains(&unicode_lowercase_letters, code_point) ||
           unicode_class_contains(&unicode_titlecase_letters, code_point);
}

/* As Python's lower(), which also looks past accents and apostrophes for the end of a word. */
static struct jinja_span lower_case(struct jinja_pass *pass, struct jinja_span text)
{
    struct composer lower = {.pass = pass};
    struct jinja_span previous = span_of(" ");
    while (text.size > 0) {
        struct jinja_span character = span_first(text);
        uint32_t code_point = span_code_point(character);
        text = span_after(text, character.size);

        if (code_point == CAPITAL_I_WITH_DOT) {
            composer_add_string(&lower, "i");
            code_point = COMBINING_DOT;
        } else if (code_point == CAPITAL_SIGMA && has_case(previous) &&
                   (text.size == 0 || !has_case(span_first(text)))) {
            code_point = FINAL_SIGMA;
        }
        composer_add_code_point(&lower, lower_letter(code_point));
        previous = character;
    }
    return composer_span(&lower);
}

static struct value key_of(struct jinja_pass *pass, struct value element, struct value path,
                           struct value case_sensitive)
{
    struct value key = access_path(pass, element, path);
    bool ignores_case = key.kind == VALUE_STRING && !value_is_true(case_sensitive);
    return ignores_case ? value_string(lower_case(pass, key.text)) : key;
}

static struct list keys_of(struct jinja_pass *pass, struct list elements, struct value path,
                           struct value case_sensitive)
{
    struct list keys = {0};
    for (size_t i = 0; i < elements.count; i++) {
        list_add(pass, &keys, key_of(pass, elements.items[i], path, case_sensitive));
    }
    return keys;
}

/* An attribute such as "role,name" is several paths. */
static struct list split_paths(struct jinja_pass *pass, struct value attribute)
{
    if (attribute.kind != VALUE_STRING) {
        struct list paths = {0};
        list_add(pass, &paths, attribute);
        return paths;
    }

    struct value comma = value_string(span_of(","));
    struct jinja_arguments arguments = {.positional = {.items = &comma, .count = 1}};
    return *methods_call(pass, span_of("split"), attribute, &arguments).list;
}

struct value sorting_sort(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    bool is_reversed = value_is_true(call->given[0]);
    struct value case_sensitive = call->given[1];
    struct list paths = split_paths(pass, call->given[2]);

    struct list elements = value_elements(pass, call->self);
    struct list keys = {0};
    for (size_t i = 0; i < elements.count; i++) {
        struct list key = {0};
        for (size_t j = 0; j < paths.count; j++) {
            list_add(pass, &key, key_of(pass, elements.items[i], paths.items[j], case_sensitive));
        }
        list_add(pass, &keys, value_sequence(pass, VALUE_LIST, key));
    }
    return value_sequence(pass, VALUE_LIST, compare_sort(pass, elements, keys, is_reversed));
}

/* Whether to sort by the first or the second of a pair. */
static struct value read_side(struct jinja_pass *pass, struct value by)
{
    struct jinja_span name = by.kind == VALUE_ABSENT ? span_of("key") : value_as_string(pass, by);
    if (!span_is(name, "key") && !span_is(name, "value")) {
        pass_fail(pass, "\"dictsort\" sorts by \"key\" or by \"value\"");
    }
    return value_integer(span_is(name, "value"));
}

struct value sorting_dictsort(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    struct value case_sensitive = call->given[0];
    struct value side = read_side(pass, call->given[1]);
    bool is_reversed = value_is_true(call->given[2]);
    if (call->self.kind != VALUE_DICT) {
        value_refuse(pass, call->self, "a dict");
    }

    struct list pairs = dict_pairs(pass, call->self.dict);
    struct list keys = keys_of(pass, pairs, side, case_sensitive);
    return value_sequence(pass, VALUE_LIST, compare_sort(pass, pairs, keys, is_reversed));
}

/* For the filters whose parameters are `case_sensitive` and `attribute`. */
static struct list given_keys(const struct invocation *call, struct list elements)
{
    return keys_of(call->pass, elements, call->given[1], call->given[0]);
}

struct value sorting_unique(const struct invocation *call)
{
    struct list elements = value_elements(call->pass, call->self);
    struct list keys = given_keys(call, elements);

    struct dict seen = {0};
    for (size_t i = 0; i < elements.count; i++) {
        if (dict_find(call->pass, &seen, keys.items[i]) == NULL) {
            list_add(call->pass, &seen.keys, keys.items[i]);
            list_add(call->pass, &seen.values, elements.items[i]);
        }
    }
    return value_sequence(call->pass, VALUE_GENERATOR, seen.values);
}

/* The first of the least or the greatest. */
static struct value find_extreme(const struct invocation *call, bool wants_greatest)
{
    struct list elements = value_elements(call->pass, call->self);
    if (elements.count == 0) {
        return value_undefined(span_of("an element of an empty list"));
    }

    struct list keys = given_keys(call, elements);
    size_t best = 0;
    for (size_t i = 1; i < keys.count; i++) {
        int order = compare_order(call->pass, keys.items[i], keys.items[best]);
        if (wants_greatest ? order > 0 : order < 0) {
            best = i;
        }
    }
    return elements.items[best];
}

struct value sorting_min(const struct invocation *call)
{
    return find_extreme(call, false);
}

struct value sorting_max(const struct invocation *call)
{
    return find_extreme(call, true);
}
