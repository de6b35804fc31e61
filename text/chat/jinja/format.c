#include "text/chat/jinja/format.h"

#include <stdlib.h>
#include <string.h>

#include "text/chat/jinja/access.h"
#include "text/chat/jinja/compare.h"
#include "text/chat/jinja/format_spec.h"
#include "text/chat/jinja/markup.h"
#include "text/chat/jinja/print.h"

enum {
    NESTING_LIMIT = 2 /* of fields inside a field's spec, as in Python */
};

struct formatter {
    struct jinja_pass *pass;
    const struct jinja_arguments *arguments;
    bool escapes;
    size_t unnamed_count; /* how many fields such as {} there have been */
    bool has_numbered;    /* and whether there has been one such as {0} */
};

/* {name!conversion:spec} */
struct field {
    struct jinja_span name;
    struct jinja_span conversion;
    struct jinja_span spec;
};

static bool is_number(struct jinja_pass *pass, struct jinja_span text, int64_t *out)
{
    const char *word = span_to_string(pass, text);
    *out = strtoll(word, NULL, 10);
    return text.size > 0 && strspn(word, "0123456789") == text.size;
}

static struct value find_positional(const struct formatter *formatter, size_t index)
{
    if (index >= formatter->arguments->positional.count) {
        pass_fail(formatter->pass, "\"format\" has no argument %zu", index);
    }
    return formatter->arguments->positional.items[index];
}

static struct value find_argument(const struct formatter *formatter, struct jinja_span name)
{
    struct jinja_pass *pass = formatter->pass;
    int64_t index = 0;
    if (is_number(pass, name, &index)) {
        return find_positional(formatter, (size_t)index);
    }

    const struct value *found = dict_find(pass, &formatter->arguments->named, value_string(name));
    if (found == NULL) {
        pass_fail(pass, "\"format\" has no argument \"%s\"", span_to_string(pass, name));
    }
    return *found;
}

/* Applies the .attribute or [key] that starts the path, and takes it off. */
static struct value follow(struct jinja_pass *pass, struct value value, struct jinja_span *path)
{
    bool is_attribute = span_take(path, ".");
    bool is_item = !is_attribute && span_take(path, "[");
    struct jinja_span part = span_take_until(path, is_attribute ? ".[" : "]");
    if (part.size == 0 || !(is_attribute || (is_item && span_take(path, "]")))) {
        pass_fail(pass, "a field of \"format\" has a malformed name");
    }

    if (is_attribute) {
        return access_attribute(pass, value, part);
    }
    int64_t index = 0;
    bool is_index = is_number(pass, part, &index);
    return access_item(pass, value, is_index ? value_integer(index) : value_string(part));
}

static struct value find_value(struct formatter *formatter, struct jinja_span name)
{
    int64_t index = 0;
    formatter->unnamed_count += name.size == 0;
    formatter->has_numbered |= is_number(formatter->pass, name, &index);
    if (formatter->unnamed_count > 0 && formatter->has_numbered) {
        pass_fail(formatter->pass, "\"format\" cannot mix {} with numbered fields");
    }
    if (name.size == 0) {
        return find_positional(formatter, formatter->unnamed_count - 1);
    }

    struct value value = find_argument(formatter, span_take_until(&name, ".["));
    while (name.size > 0) {
        value = follow(formatter->pass, value, &name);
    }
    return value;
}

static struct value convert(struct jinja_pass *pass, struct value value, struct jinja_span letter)
{
    if (span_is(letter, "s")) {
        return value_string(print_to_span(pass, value));
    }
    if (span_is(letter, "r")) {
        return value_string(print_to_repr(pass, value));
    }
    if (letter.size > 0) {
        pass_fail(pass, "the conversion \"!%s\" is not supported", span_to_string(pass, letter));
    }
    return value;
}

/* A key in brackets may hold any character but the closing one. */
static struct jinja_span take_name(struct jinja_span *text)
{
    struct jinja_span whole = *text;
    span_take_until(text, "[{}!:");
    while (span_take(text, "[")) {
        span_take_until(text, "]");
        span_take_until(text, "[{}!:");
    }
    return span_part(whole, 0, whole.size - text->size);
}

/* Up to the brace that closes the field. */
static struct jinja_span take_spec(struct jinja_span *text)
{
    size_t size = 0;
    for (size_t open = 0; size < text->size && (open > 0 || text->bytes[size] != '}'); size++) {
        open += text->bytes[size] == '{';
        open -= text->bytes[size] == '}';
    }
    struct jinja_span spec = span_part(*text, 0, size);
    *text = span_after(*text, size);
    return spec;
}

/* Takes what follows an opening brace. */
static struct field take_field(struct jinja_pass *pass, struct jinja_span *text)
{
    struct field field = {take_name(text), span_of(""), span_of("")};
    if (span_take(text, "!") && text->size > 0) {
        field.conversion = span_first(*text);
        *text = span_after(*text, field.conversion.size);
    }
    if (span_take(text, ":")) {
        field.spec = take_spec(text);
    }
    if (!span_take(text, "}")) {
        pass_fail(pass, "a field of \"format\" is not closed");
    }
    return field;
}

static struct jinja_span expand(struct formatter *formatter, struct jinja_span text, int nesting);

static struct jinja_span expand_field(struct formatter *formatter, struct field field, int nesting)
{
    struct jinja_pass *pass = formatter->pass;
    if (nesting == NESTING_LIMIT) {
        pass_fail(pass, "the fields of \"format\" are nested too deeply");
    }

    struct value value = convert(pass, find_value(formatter, field.name), field.conversion);
    struct jinja_span spec = expand(formatter, field.spec, nesting + 1);
    if (formatter->escapes && value.is_markup) {
        if (spec.size > 0) {
            pass_fail(pass, "a safe string takes no format spec");
        }
        return value.text;
    }

    struct jinja_span text = format_spec_apply(pass, value, spec);
    return formatter->escapes ? markup_escape(pass, value_string(text)).text : text;
}

static struct jinja_span expand(struct formatter *formatter, struct jinja_span text, int nesting)
{
    struct composer out = {.pass = formatter->pass};
    pass_spend(formatter->pass, text.size);
    while (text.size > 0) {
        composer_add(&out, span_take_until(&text, "{}"));
        if (span_take(&text, "{{")) {
            composer_add_string(&out, "{");
        } else if (span_take(&text, "}}")) {
            composer_add_string(&out, "}");
        } else if (span_take(&text, "{")) {
            struct field field = take_field(formatter->pass, &text);
            composer_add(&out, expand_field(formatter, field, nesting));
        } else if (text.size > 0) {
            pass_fail(formatter->pass, "\"format\" found a } that closes no field");
        }
    }
    return composer_span(&out);
}

struct value format_string(const struct invocation *call)
{
    struct formatter formatter = {
        .pass = call->pass, .arguments = call->arguments, .escapes = call->self.is_markup};
    return value_string_like(call->self, expand(&formatter, call->self.text, 0));
}
