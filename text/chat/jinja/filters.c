#include "text/chat/jinja/filters.h"

#include "text/chat/jinja/access.h"
#include "text/chat/jinja/compare.h"
#include "text/chat/jinja/markup.h"
#include "text/chat/jinja/methods.h"
#include "text/chat/jinja/numbers.h"
#include "text/chat/jinja/print.h"
#include "text/chat/jinja/sorting.h"
#include "text/chat/jinja/tests.h"

enum {
    REJECTS = 1,
    BY_ATTRIBUTE = 2,
};

static struct value as_text(struct jinja_pass *pass, struct value value)
{
    return value_string(print_to_span(pass, value));
}

static struct value string(const struct invocation *call)
{
    return value_string_like(call->self, print_to_span(call->pass, call->self));
}

static struct value safe(const struct invocation *call)
{
    return markup_mark(call->pass, call->self);
}

static struct value escape(const struct invocation *call)
{
    return markup_escape(call->pass, call->self);
}

static struct value call_text_method(const struct invocation *call, const char *method)
{
    return methods_call(call->pass, span_of(method), string(call), call->arguments);
}

static struct value trim(const struct invocation *call)
{
    return call_text_method(call, "strip");
}

/* For a filter that is the string method of the same name. */
static struct value as_method(const struct invocation *call)
{
    return call_text_method(call, call->name);
}

static struct value replace(const struct invocation *call)
{
    struct value given[] = {as_text(call->pass, call->given[0]),
                            as_text(call->pass, call->given[1]), call->given[2]};
    struct jinja_arguments arguments = {
        .positional = {.items = given, .count = value_is_given(given[2]) ? 3 : 2}};
    return methods_call(call->pass, span_of("replace"), as_text(call->pass, call->self),
                        &arguments);
}

static struct value length(const struct invocation *call)
{
    return value_integer((int64_t)value_length(call->pass, call->self));
}

static struct value fall_back(const struct invocation *call)
{
    bool is_missing = call->self.kind == VALUE_UNDEFINED ||
                      (value_is_true(call->given[1]) && !value_is_true(call->self));
    if (!is_missing) {
        return call->self;
    }
    return call->given[0].kind != VALUE_ABSENT ? call->given[0] : value_string(span_of(""));
}

static struct value list(const struct invocation *call)
{
    return value_sequence(call->pass, VALUE_LIST, value_elements(call->pass, call->self));
}

static struct value first(const struct invocation *call)
{
    struct list elements = value_elements(call->pass, call->self);
    return elements.count > 0 ? elements.items[0] : value_undefined(span_of("the first element"));
}

static struct value last(const struct invocation *call)
{
    if (call->self.kind == VALUE_GENERATOR) {
        value_refuse(call->pass, call->self, "a sequence");
    }
    struct list elements = value_elements(call->pass, call->self);
    if (elements.count == 0) {
        return value_undefined(span_of("the last element"));
    }

    /* Python takes it by its index, and so the last character of markup is markup. */
    struct value element = elements.items[elements.count - 1];
    element.is_markup |= call->self.is_markup;
    return element;
}

static struct value reverse(const struct invocation *call)
{
    struct value self = call->self;
    struct value reversed = access_slice(call->pass, self.kind == VALUE_STRING ? self : list(call),
                                         value_none(), value_none(), value_integer(-1));

    /* Python reverses lazily whatever it can read from the end. */
    if (self.kind != VALUE_STRING && self.kind != VALUE_GENERATOR) {
        reversed.kind = VALUE_GENERATOR;
    }
    return reversed;
}

static struct value join(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    struct jinja_span separator =
        call->given[0].kind != VALUE_ABSENT ? print_to_span(pass, call->given[0]) : span_of("");

    struct list elements = value_elements(pass, call->self);
    struct composer text = {.pass = pass};
    for (size_t i = 0; i < elements.count; i++) {
        if (i > 0) {
            composer_add(&text, separator);
        }
        struct value element = access_path(pass, elements.items[i], call->given[1]);
        composer_add(&text, print_to_span(pass, element));
    }
    return value_string(composer_span(&text));
}

static struct value items(const struct invocation *call)
{
    struct list pairs = {0};
    if (call->self.kind == VALUE_DICT) {
        pairs = dict_pairs(call->pass, call->self.dict);
    } else if (call->self.kind != VALUE_UNDEFINED) {
        value_refuse(call->pass, call->self, "a dict");
    }
    return value_sequence(call->pass, VALUE_GENERATOR, pairs);
}

/* To map and select, anything false is empty. */
static struct list elements_if_true(const struct invocation *call)
{
    return value_is_true(call->self) ? value_elements(call->pass, call->self) : (struct list){0};
}

static struct jinja_arguments arguments_after(const struct invocation *call, size_t count)
{
    struct jinja_arguments rest = *call->arguments;
    rest.positional.items += count;
    rest.positional.count -= count;
    return rest;
}

static struct value map_element(const struct invocation *call, struct value element)
{
    struct jinja_pass *pass = call->pass;
    if (call->arguments->positional.count > 0) {
        struct jinja_span name = value_as_string(pass, call->arguments->positional.items[0]);
        struct jinja_arguments rest = arguments_after(call, 1);
        return filters_call(pass, name, element, &rest);
    }

    const struct dict *named = &call->arguments->named;
    const struct value *path = dict_find(pass, named, value_string(span_of("attribute")));
    const struct value *fallback = dict_find(pass, named, value_string(span_of("default")));
    if (path == NULL || named->keys.count != (fallback != NULL ? 2 : 1)) {
        pass_fail(pass, "\"map\" needs a filter, or an attribute and at most a default");
    }

    struct value found = access_path(pass, element, *path);
    bool falls_back = found.kind == VALUE_UNDEFINED && fallback != NULL;
    return falls_back && value_is_given(*fallback) ? *fallback : found;
}

static struct value map(const struct invocation *call)
{
    struct list elements = elements_if_true(call);
    struct list mapped = {0};
    for (size_t i = 0; i < elements.count; i++) {
        list_add(call->pass, &mapped, map_element(call, elements.items[i]));
    }
    return value_sequence(call->pass, VALUE_GENERATOR, mapped);
}

static bool passes_test(const struct invocation *call, struct value element)
{
    const struct list *positional = &call->arguments->positional;
    size_t used = 0;
    if (call->variant & BY_ATTRIBUTE) {
        if (positional->count == 0) {
            pass_fail(call->pass, "the name of an attribute is missing");
        }
        element = access_path(call->pass, element, positional->items[used++]);
    }
    if (used == positional->count) {
        return value_is_true(element);
    }

    struct jinja_span name = value_as_string(call->pass, positional->items[used++]);
    struct jinja_arguments rest = arguments_after(call, used);
    return value_is_true(tests_call(call->pass, name, element, &rest));
}

static struct value sift(const struct invocation *call)
{
    bool rejects = call->variant & REJECTS;
    struct list elements = elements_if_true(call);
    pass_spend(call->pass, elements.count);

    struct list kept = {0};
    for (size_t i = 0; i < elements.count; i++) {
        if (passes_test(call, elements.items[i]) != rejects) {
            list_add(call->pass, &kept, elements.items[i]);
        }
    }
    return value_sequence(call->pass, VALUE_GENERATOR, kept);
}

static struct jinja_span read_indent(struct jinja_pass *pass, struct value indent)
{
    if (indent.kind == VALUE_STRING) {
        return indent.text;
    }
    struct composer spaces = {.pass = pass};
    for (int64_t left = value_as_integer(pass, indent); left > 0; left--) {
        composer_add_string(&spaces, " ");
    }
    return composer_span(&spaces);
}

/* The size of the line break that starts a text, as Python's splitlines() has them; or 0. */
static size_t line_break_size(struct jinja_span text)
{
    if (span_starts_with(text, span_of("\r\n"))) {
        return 2;
    }
    struct jinja_span character = span_first(text);
    uint32_t c = span_code_point(character);
    bool is_break = (c >= '\n' && c <= '\r') || (c >= 0x1C && c <= 0x1E) || c == 0x85 ||
                    c == 0x2028 || c == 0x2029;
    return is_break ? character.size : 0;
}

/* Takes a line and its break off a text, which ends with one. */
static struct jinja_span take_line(struct jinja_span *text)
{
    struct jinja_span line = span_part(*text, 0, 0);
    while (line_break_size(*text) == 0) {
        size_t size = span_first(*text).size;
        line.size += size;
        *text = span_after(*text, size);
    }
    *text = span_after(*text, line_break_size(*text));
    return line;
}

static struct value indent_lines(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    struct value width = call->given[0].kind != VALUE_ABSENT ? call->given[0] : value_integer(4);
    bool indents_first = value_is_true(call->given[1]);
    bool indents_blank = value_is_true(call->given[2]);
    if (width.is_markup && !call->self.is_markup) {
        pass_fail(pass, "indenting plain text with a safe string is not supported");
    }
    struct jinja_span indent = read_indent(pass, width);

    struct composer whole = {.pass = pass};
    composer_add(&whole, value_as_string(pass, call->self));
    composer_add_string(&whole, "\n");
    struct jinja_span text = composer_span(&whole);
    pass_spend(pass, text.size);

    struct composer out = {.pass = pass};
    if (indents_first) {
        composer_add(&out, indent);
    }
    composer_add(&out, take_line(&text));
    while (text.size > 0) {
        struct jinja_span line = take_line(&text);
        composer_add_string(&out, "\n");
        if (line.size > 0 || indents_blank) {
            composer_add(&out, indent);
        }
        composer_add(&out, line);
    }
    return value_string_like(call->self, composer_span(&out));
}

/* This is transformers' tojson, which unlike Jinja's leaves HTML alone and keys in their order. */
static struct value tojson(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    struct print_json_style style = {
        .is_ascii = value_is_true(call->given[0]),
        .is_indented = value_is_given(call->given[1]),
        .is_sorted = value_is_true(call->given[3]),
        .comma = span_of(", "),
        .colon = span_of(": "),
    };
    if (style.is_indented) {
        style.indent = read_indent(pass, call->given[1]);
        style.comma = span_of(",");
    }
    if (value_is_given(call->given[2])) {
        struct list separators = value_elements(pass, call->given[2]);
        if (separators.count != 2) {
            pass_fail(pass, "\"tojson\" needs two separators");
        }
        style.comma = value_as_string(pass, separators.items[0]);
        style.colon = value_as_string(pass, separators.items[1]);
    }
    return value_string(print_to_json(pass, call->self, &style));
}

static const struct builtin filters[] = {
    {.name = "trim", .run = trim, .parameters = {"chars"}},
    {.name = "length", .run = length},
    {.name = "count", .run = length},
    {.name = "tojson",
     .run = tojson,
     .parameters = {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {.name = "string", .run = string},
    {.name = "default", .run = fall_back, .parameters = {"default_value", "boolean"}},
    {.name = "d", .run = fall_back, .parameters = {"default_value", "boolean"}},
    {.name = "list", .run = list},
    {.name = "first", .run = first},
    {.name = "last", .run = last},
    {.name = "reverse", .run = reverse},
    {.name = "join", .run = join, .parameters = {"d", "attribute"}},
    {.name = "items", .run = items},
    {.name = "map", .run = map, .is_variadic = true},
    {.name = "select", .run = sift, .is_variadic = true},
    {.name = "reject", .run = sift, .variant = REJECTS, .is_variadic = true},
    {.name = "selectattr", .run = sift, .variant = BY_ATTRIBUTE, .is_variadic = true},
    {.name = "rejectattr", .run = sift, .variant = BY_ATTRIBUTE | REJECTS, .is_variadic = true},
    {.name = "replace", .run = replace, .parameters = {"old", "new", "count"}, .required = 2},
    {.name = "lower", .run = as_method},
    {.name = "upper", .run = as_method},
    {.name = "capitalize", .run = as_method},
    {.name = "indent", .run = indent_lines, .parameters = {"width", "first", "blank"}},
    {.name = "safe", .run = safe},
    {.name = "escape", .run = escape},
    {.name = "e", .run = escape},
    {.name = "int", .run = numbers_int, .parameters = {"default", "base"}},
    {.name = "float", .run = numbers_float, .parameters = {"default"}},
    {.name = "sort", .run = sorting_sort, .parameters = {"reverse", "case_sensitive", "attribute"}},
    {.name = "dictsort",
     .run = sorting_dictsort,
     .parameters = {"case_sensitive", "by", "reverse"}},
    {.name = "unique", .run = sorting_unique, .parameters = {"case_sensitive", "attribute"}},
    {.name = "min", .run = sorting_min, .parameters = {"case_sensitive", "attribute"}},
    {.name = "max", .run = sorting_max, .parameters = {"case_sensitive", "attribute"}},
    {0},
};

struct value filters_call(struct jinja_pass *pass, struct jinja_span name, struct value self,
                          const struct jinja_arguments *arguments)
{
    return builtin_call(pass, builtin_require(pass, filters, "filter", name), self, arguments);
}
