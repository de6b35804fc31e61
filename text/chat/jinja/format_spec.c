#include "text/chat/jinja/format_spec.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "text/chat/jinja/access.h"
#include "text/chat/jinja/print.h"

enum {
    NOT_GIVEN = -1,
    DEFAULT_PRECISION = 6,
    STEPS_PER_DIGIT = 4,
};

/* A letter that was left out is NUL. */
struct spec {
    struct jinja_pass *pass;
    struct jinja_span source;
    struct value value;

    struct jinja_span fill;
    char align;
    char sign;
    int64_t width;
    char grouping;
    int64_t precision;
    char type;
};

static _Noreturn void refuse(const struct spec *spec)
{
    pass_fail(spec->pass, "the format spec \"%s\" is not supported for %s",
              span_to_string(spec->pass, spec->source), value_kind_name(spec->value));
}

static bool is_among(char letter, const char *letters)
{
    return letter != '\0' && strchr(letters, letter) != NULL;
}

static char take_letter(struct jinja_span *text, const char *letters)
{
    if (text->size == 0 || !is_among(text->bytes[0], letters)) {
        return '\0';
    }
    char letter = text->bytes[0];
    *text = span_after(*text, 1);
    return letter;
}

/* No rendering has the steps for a larger number. */
static int64_t take_number(const struct spec *spec, struct jinja_span *text)
{
    int64_t number = NOT_GIVEN;
    for (char digit = 0; (digit = take_letter(text, "0123456789")) != '\0';) {
        number = (number == NOT_GIVEN ? 0 : number * 10) + (digit - '0');
        if (number > PASS_STEP_LIMIT) {
            refuse(spec);
        }
    }
    return number;
}

static void read_alignment(struct spec *spec, struct jinja_span *text)
{
    struct jinja_span first = span_first(*text);
    struct jinja_span rest = span_after(*text, first.size);
    spec->align = take_letter(&rest, "<>^=");
    if (spec->align != '\0') {
        spec->fill = first;
        *text = rest;
    } else {
        spec->align = take_letter(text, "<>^=");
    }
}

static void read_spec(struct spec *spec)
{
    struct jinja_span text = spec->source;
    read_alignment(spec, &text);
    spec->sign = take_letter(&text, "+- ");
    bool has_zeros = spec->fill.size == 0 && span_take(&text, "0");
    spec->width = take_number(spec, &text);
    spec->grouping = take_letter(&text, ",_");

    bool has_point = span_take(&text, ".");
    spec->precision = has_point ? take_number(spec, &text) : NOT_GIVEN;
    spec->type = take_letter(&text, "sdboxXeEfFgG%");
    if (text.size > 0 || (has_point && spec->precision == NOT_GIVEN)) {
        refuse(spec);
    }

    if (spec->fill.size == 0) {
        spec->fill = span_of(has_zeros ? "0" : " ");
    }
    if (spec->align == '\0' && spec->value.kind == VALUE_STRING) {
        spec->align = '<';
    } else if (spec->align == '\0') {
        spec->align = has_zeros ? '=' : '>';
    }
}

static void add_fill(struct composer *out, const struct spec *spec, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        composer_add(out, spec->fill);
    }
}

static struct jinja_span pad(const struct spec *spec, const char *sign, struct jinja_span body)
{
    size_t length = strlen(sign) + value_length(spec->pass, value_string(body));
    int64_t missing = spec->width > (int64_t)length ? spec->width - (int64_t)length : 0;
    int64_t between = spec->align == '=' ? missing : 0;
    int64_t before = spec->align == '>' ? missing : 0;
    if (spec->align == '^') {
        before = missing / 2;
    }

    struct composer out = {.pass = spec->pass};
    add_fill(&out, spec, before);
    composer_add_string(&out, sign);
    add_fill(&out, spec, between);
    composer_add(&out, body);
    add_fill(&out, spec, missing - before - between);
    return composer_span(&out);
}

static struct jinja_span format_text(const struct spec *spec)
{
    if (spec->sign != '\0' || spec->grouping != '\0' || spec->align == '=' ||
        (spec->type != '\0' && spec->type != 's')) {
        refuse(spec);
    }

    struct value stop =
        spec->precision == NOT_GIVEN ? value_none() : value_integer(spec->precision);
    struct value kept = access_slice(spec->pass, spec->value, value_none(), stop, value_none());
    return pad(spec, "", kept.text);
}

/* The digits of an integer, without its sign. */
static struct jinja_span integer_digits(const struct spec *spec)
{
    static const uint64_t bases[] = {['b'] = 2, ['o'] = 8, ['x'] = 16, ['X'] = 16};
    uint64_t base = is_among(spec->type, "boxX") ? bases[(size_t)spec->type] : 10;
    if (spec->precision != NOT_GIVEN || (base != 10 && spec->grouping != '\0')) {
        refuse(spec);
    }

    const char *digits = spec->type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    int64_t integer = spec->value.integer;
    uint64_t rest = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;

    size_t room = 64;
    char *text = pass_allocate(spec->pass, room, 1);
    size_t start = room;
    do {
        text[--start] = digits[rest % base];
        rest /= base;
    } while (rest > 0);
    return (struct jinja_span){text + start, room - start};
}

/* The same for a float. */
static struct jinja_span float_digits(const struct spec *spec)
{
    double real = fabs(value_as_float(spec->pass, spec->value)) * (spec->type == '%' ? 100 : 1);
    if (spec->type == '\0' && spec->precision == NOT_GIVEN) {
        return print_to_span(spec->pass, value_float(real));
    }
    if (!is_among(spec->type, "eEfFgG%") || !isfinite(real)) {
        refuse(spec);
    }

    int precision = spec->precision == NOT_GIVEN ? DEFAULT_PRECISION : (int)spec->precision;
    size_t room = (size_t)precision + DBL_MAX_10_EXP + sizeof "0.%";
    pass_spend(spec->pass, room * STEPS_PER_DIGIT);
    char *text = pass_allocate(spec->pass, room, 1);

    if (is_among(spec->type, "eE")) {
        snprintf(text, room, spec->type == 'e' ? "%.*e" : "%.*E", precision, real);
    } else if (is_among(spec->type, "gG")) {
        snprintf(text, room, spec->type == 'g' ? "%.*g" : "%.*G", precision, real);
    } else {
        snprintf(text, room, spec->type == '%' ? "%.*f%%" : "%.*f", precision, real);
    }
    return span_of(text);
}

static struct jinja_span group_thousands(const struct spec *spec, struct jinja_span digits)
{
    /* Python would group the zeros too. */
    if (spec->align == '=' && span_is(spec->fill, "0")) {
        refuse(spec);
    }

    size_t whole = 0;
    while (whole < digits.size && isdigit((unsigned char)digits.bytes[whole])) {
        whole++;
    }

    struct composer out = {.pass = spec->pass};
    for (size_t i = 0; i < whole; i++) {
        if (i > 0 && (whole - i) % 3 == 0) {
            composer_add(&out, (struct jinja_span){&spec->grouping, 1});
        }
        composer_add(&out, span_part(digits, i, i + 1));
    }
    composer_add(&out, span_after(digits, whole));
    return composer_span(&out);
}

static struct jinja_span format_number(const struct spec *spec)
{
    bool is_whole =
        value_is_integer(spec->value) && (spec->type == '\0' || is_among(spec->type, "dboxX"));
    struct jinja_span digits = is_whole ? integer_digits(spec) : float_digits(spec);
    if (spec->grouping != '\0') {
        digits = group_thousands(spec, digits);
    }

    char sign[2] = {0};
    if (signbit(value_as_float(spec->pass, spec->value))) {
        sign[0] = '-';
    } else if (spec->sign != '-') {
        sign[0] = spec->sign;
    }
    return pad(spec, sign, digits);
}

struct jinja_span format_spec_apply(struct jinja_pass *pass, struct value value,
                                    struct jinja_span spec)
{
    if (spec.size == 0) {
        return print_to_span(pass, value);
    }

    struct spec parts = {.pass = pass, .source = spec, .value = value};
    if (value.kind != VALUE_STRING && !value_is_number(value)) {
        refuse(&parts);
    }
    pass_spend(pass, spec.size);
    read_spec(&parts);
    return value.kind == VALUE_STRING ? format_text(&parts) : format_number(&parts);
}
