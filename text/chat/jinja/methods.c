#include "text/chat/jinja/methods.h"

#include <string.h>

#include "text/chat/jinja/compare.h"
#include "text/chat/jinja/format.h"
#include "text/chat/jinja/markup.h"

enum {
    LEFT = 1,
    RIGHT = 2,
};

enum {
    LOWER,
    UPPER,
    CAPITALIZED,
};

static bool is_stripped(const struct invocation *call, struct jinja_span character)
{
    pass_spend(call->pass, 1);
    if (!value_is_given(call->given[0])) {
        return span_is_space(character);
    }
    struct jinja_span set = value_as_string(call->pass, call->given[0]);
    pass_spend_bytes(call->pass, set.size);
    return span_find(set, character) < set.size;
}

static struct value strip(const struct invocation *call)
{
    struct jinja_span text = call->self.text;
    while ((call->variant & LEFT) && text.size > 0 && is_stripped(call, span_first(text))) {
        text = span_after(text, span_first(text).size);
    }
    while ((call->variant & RIGHT) && text.size > 0 && is_stripped(call, span_last(text))) {
        text.size -= span_last(text).size;
    }
    return value_string_like(call->self, text);
}

static struct value has_affix(const struct invocation *call)
{
    struct value only = call->given[0];
    struct list affixes =
        only.kind == VALUE_TUPLE ? *only.list : (struct list){.items = &only, .count = 1};

    struct jinja_span text = call->self.text;
    for (size_t i = 0; i < affixes.count; i++) {
        struct jinja_span affix = value_as_string(call->pass, affixes.items[i]);
        pass_spend_bytes(call->pass, affix.size);
        size_t start =
            call->variant == RIGHT && affix.size < text.size ? text.size - affix.size : 0;
        if (span_starts_with(span_after(text, start), affix)) {
            return value_boolean(true);
        }
    }
    return value_boolean(false);
}

/* How often to split or replace; negative for no limit. */
static int64_t read_limit(struct jinja_pass *pass, struct value limit)
{
    return limit.kind == VALUE_ABSENT ? -1 : value_as_integer(pass, limit);
}

static struct list split_at_spaces(struct jinja_pass *pass, struct jinja_span text, int64_t limit)
{
    struct list words = {0};
    pass_spend(pass, text.size / 2);
    for (text = span_skip_space(text); text.size > 0; text = span_skip_space(text)) {
        size_t size = (int64_t)words.count == limit ? text.size : 0;
        while (size < text.size && !span_is_space(span_first(span_after(text, size)))) {
            size += span_first(span_after(text, size)).size;
        }
        list_add(pass, &words, value_string(span_part(text, 0, size)));
        text = span_after(text, size);
    }
    return words;
}

/* An empty separator is found between all characters, and at both ends. */
static struct list split_at(struct jinja_pass *pass, struct jinja_span text,
                            struct jinja_span separator, int64_t limit)
{
    struct list parts = {0};
    pass_spend_bytes(pass, text.size);
    while ((int64_t)parts.count != limit) {
        size_t size = span_find(text, separator);
        if (separator.size == 0 && parts.count > 0) {
            size = text.size > 0 ? span_first(text).size : 1;
        }
        if (size + separator.size > text.size) {
            break;
        }
        list_add(pass, &parts, value_string(span_part(text, 0, size)));
        text = span_after(text, size + separator.size);
    }
    list_add(pass, &parts, value_string(text));
    return parts;
}

static struct list split_parts(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    int64_t limit = read_limit(pass, call->given[1]);
    if (!value_is_given(call->given[0])) {
        return split_at_spaces(pass, call->self.text, limit);
    }

    struct jinja_span separator = value_as_string(pass, call->given[0]);
    if (separator.size == 0) {
        pass_fail(pass, "cannot split at an empty separator");
    }
    return split_at(pass, call->self.text, separator, limit);
}

static struct value split(const struct invocation *call)
{
    struct list parts = split_parts(call);
    for (size_t i = 0; i < parts.count; i++) {
        parts.items[i].is_markup = call->self.is_markup;
    }
    return value_sequence(call->pass, VALUE_LIST, parts);
}

/* What a method puts into its string, which escapes it if it is markup. */
static struct jinja_span inserted_text(const struct invocation *call, struct value value)
{
    return call->self.is_markup ? markup_escape(call->pass, value).text
                                : value_as_string(call->pass, value);
}

static struct value join(const struct invocation *call)
{
    struct list parts = value_elements(call->pass, call->given[0]);
    struct composer text = {.pass = call->pass};
    for (size_t i = 0; i < parts.count; i++) {
        if (i > 0) {
            composer_add(&text, call->self.text);
        }
        composer_add(&text, inserted_text(call, parts.items[i]));
    }
    return value_string_like(call->self, composer_span(&text));
}

static struct value replace(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    struct jinja_span old = value_as_string(pass, call->given[0]);
    struct jinja_span replacement = inserted_text(call, call->given[1]);
    struct list parts = split_at(pass, call->self.text, old, read_limit(pass, call->given[2]));

    struct composer text = {.pass = pass};
    for (size_t i = 0; i < parts.count; i++) {
        if (i > 0) {
            composer_add(&text, replacement);
        }
        composer_add(&text, parts.items[i].text);
    }
    return value_string_like(call->self, composer_span(&text));
}

static struct value change_case(const struct invocation *call)
{
    struct jinja_span text = call->self.text;
    pass_spend_bytes(call->pass, text.size);
    char *bytes = memcpy(pass_allocate(call->pass, text.size, 1), text.bytes, text.size);

    for (size_t i = 0; i < text.size; i++) {
        if ((unsigned char)bytes[i] >= 0x80) {
            pass_fail(call->pass, "changing the case of text that is not ASCII is not supported");
        }
        bool wants_upper = call->variant == UPPER || (call->variant == CAPITALIZED && i == 0);
        char other_a = wants_upper ? 'a' : 'A';
        if (bytes[i] >= other_a && bytes[i] < other_a + 26) {
            bytes[i] ^= 'a' ^ 'A';
        }
    }
    return value_string_like(call->self, (struct jinja_span){bytes, text.size});
}

static const struct builtin string_methods[] = {
    {.name = "strip", .run = strip, .parameters = {"chars"}, .variant = LEFT | RIGHT},
    {.name = "lstrip", .run = strip, .parameters = {"chars"}, .variant = LEFT},
    {.name = "rstrip", .run = strip, .parameters = {"chars"}, .variant = RIGHT},
    {.name = "startswith",
     .run = has_affix,
     .parameters = {"prefix"},
     .required = 1,
     .variant = LEFT},
    {.name = "endswith",
     .run = has_affix,
     .parameters = {"suffix"},
     .required = 1,
     .variant = RIGHT},
    {.name = "split", .run = split, .parameters = {"sep", "maxsplit"}},
    {.name = "join", .run = join, .parameters = {"iterable"}, .required = 1},
    {.name = "replace", .run = replace, .parameters = {"old", "new", "count"}, .required = 2},
    {.name = "format", .run = format_string, .is_variadic = true},
    {.name = "lower", .run = change_case, .variant = LOWER},
    {.name = "upper", .run = change_case, .variant = UPPER},
    {.name = "capitalize", .run = change_case, .variant = CAPITALIZED},
    {0},
};

static struct value get(const struct invocation *call)
{
    const struct value *found = dict_find(call->pass, call->self.dict, call->given[0]);
    if (found != NULL) {
        return *found;
    }
    return call->given[1].kind != VALUE_ABSENT ? call->given[1] : value_none();
}

static struct value items(const struct invocation *call)
{
    return value_sequence(call->pass, VALUE_VIEW, dict_pairs(call->pass, call->self.dict));
}

static struct value keys(const struct invocation *call)
{
    return value_sequence(call->pass, VALUE_VIEW, call->self.dict->keys);
}

static struct value values(const struct invocation *call)
{
    return value_sequence(call->pass, VALUE_VIEW, call->self.dict->values);
}

static const struct builtin dict_methods[] = {
    {.name = "get", .run = get, .parameters = {"key", "default"}, .required = 1},
    {.name = "items", .run = items},
    {.name = "keys", .run = keys},
    {.name = "values", .run = values},
    {0},
};

struct value methods_call(struct jinja_pass *pass, struct jinja_span name, struct value self,
                          const struct jinja_arguments *arguments)
{
    const struct builtin *table = NULL;
    if (self.kind == VALUE_STRING) {
        table = string_methods;
    } else if (self.kind == VALUE_DICT) {
        table = dict_methods;
    }
    return builtin_call(pass, builtin_require(pass, table, "method", name), self, arguments);
}
