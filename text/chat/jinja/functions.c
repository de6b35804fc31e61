#include "text/chat/jinja/functions.h"

#include <string.h>
#include <time.h>

#include "text/chat/jinja/compare.h"
#include "text/chat/jinja/print.h"

enum {
    RANGE_LIMIT = 100000 /* as in Jinja's sandbox */
};

static struct value raise_exception(const struct invocation *call)
{
    pass_raise(call->pass, span_to_string(call->pass, print_to_span(call->pass, call->given[0])));
}

static struct value range(const struct invocation *call)
{
    struct jinja_pass *pass = call->pass;
    bool has_start = call->given[1].kind != VALUE_ABSENT;
    int64_t next = has_start ? value_as_integer(pass, call->given[0]) : 0;
    int64_t stop = value_as_integer(pass, call->given[has_start ? 1 : 0]);
    int64_t step = call->given[2].kind != VALUE_ABSENT ? value_as_integer(pass, call->given[2]) : 1;
    if (step == 0) {
        pass_fail(pass, "the step of a range cannot be zero");
    }

    struct list numbers = {0};
    while (step > 0 ? next < stop : next > stop) {
        if (numbers.count == RANGE_LIMIT) {
            pass_fail(pass, "a range has more than %d numbers", RANGE_LIMIT);
        }
        list_add(pass, &numbers, value_integer(next));
        if (__builtin_add_overflow(next, step, &next)) {
            break;
        }
    }
    return value_sequence(pass, VALUE_RANGE, numbers);
}

static void add_entries(struct jinja_pass *pass, struct dict *dict, const struct dict *more)
{
    for (size_t i = 0; i < more->keys.count; i++) {
        dict_set(pass, dict, more->keys.items[i], more->values.items[i]);
    }
}

static struct value make_mapping(const struct invocation *call)
{
    const struct list *positional = &call->arguments->positional;
    struct dict dict = {0};
    for (size_t i = 0; i < positional->count; i++) {
        if (i > 0 || positional->items[i].kind != VALUE_DICT) {
            value_refuse(call->pass, positional->items[i], "one dict, or arguments with names");
        }
        add_entries(call->pass, &dict, positional->items[i].dict);
    }
    add_entries(call->pass, &dict, &call->arguments->named);
    return value_mapping(call->pass, (enum value_kind)call->variant, dict);
}

/* It is always midnight on Friday 26 July 2024, so that results repeat. Llama 3's templates fall
 * back on the same day. */
static struct value strftime_now(const struct invocation *call)
{
    const struct tm now = {
        .tm_year = 2024 - 1900, .tm_mon = 6, .tm_mday = 26, .tm_wday = 5, .tm_yday = 207};
    const char *format = span_to_string(call->pass, value_as_string(call->pass, call->given[0]));

    struct composer text = {.pass = call->pass};
    while (*format != '\0') {
        if (*format != '%') {
            composer_add(&text, (struct jinja_span){format++, 1});
            continue;
        }

        size_t size = format[1] == '-' ? 3 : 2;
        char directive[4] = {0};
        memcpy(directive, format, strnlen(format, size));
        if (format[size - 1] == '\0' || !strchr("aAbBcdDeFHIjmMpRSTuwxXyY%", format[size - 1])) {
            pass_fail(call->pass, "the date format \"%s\" is not supported", format);
        }

        char part[32];
        composer_add(&text,
                     (struct jinja_span){part, strftime(part, sizeof part, directive, &now)});
        format += size;
    }
    return value_string(composer_span(&text));
}

static const struct builtin functions[] = {
    {.name = "raise_exception", .run = raise_exception, .parameters = {"message"}, .required = 1},
    {.name = "strftime_now", .run = strftime_now, .parameters = {"format"}, .required = 1},
    {.name = "range", .run = range, .parameters = {"start", "stop", "step"}, .required = 1},
    {.name = "namespace", .run = make_mapping, .variant = VALUE_NAMESPACE, .is_variadic = true},
    {.name = "dict", .run = make_mapping, .variant = VALUE_DICT, .is_variadic = true},
    {0},
};

const struct builtin *functions_find(struct jinja_pass *pass, struct jinja_span name)
{
    return builtin_find(pass, functions, name);
}
