#include "text/chat/jinja/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    LARGEST_BASE = 36,
    LAST_OF_BASIC_PLANE = 0xFFFF,
    FIRST_MATHEMATICAL_DIGIT = 0x1D7CE,
    LAST_MATHEMATICAL_DIGIT = 0x1D7FF,
};

static const char ascii_spaces[] = " \t\n\v\f\r";

/* New versions of Unicode add digits elsewhere, which only some hosts' utf8proc knows. */
static bool is_digit(int32_t code_point)
{
    bool is_settled =
        code_point <= LAST_OF_BASIC_PLANE ||
        (code_point >= FIRST_MATHEMATICAL_DIGIT && code_point <= LAST_MATHEMATICAL_DIGIT);
    return is_settled && utf8proc_category(code_point) == UTF8PROC_CATEGORY_ND;
}

/* Any script's digits and spaces become ASCII's, and what no number holds becomes "?". */
static char plain_character(struct jinja_pass *pass, struct jinja_span character)
{
    int32_t code_point = (int32_t)span_code_point(character);
    if (code_point > 0 && code_point < 0x80) {
        return (char)tolower(code_point);
    }
    if (!is_digit(code_point)) {
        return span_is_space(character) ? ' ' : '?';
    }

    /* Unicode has its digits in runs of ten, from zero to nine. */
    int32_t zero = code_point;
    while (is_digit(zero - 1)) {
        pass_spend(pass, 1);
        zero--;
    }
    return (char)('0' + (code_point - zero) % 10);
}

/* In lower-case ASCII, without the spaces at its ends. */
static char *plain_text(struct jinja_pass *pass, struct jinja_span text)
{
    pass_spend(pass, text.size);
    char *plain = pass_allocate(pass, text.size + 1, 1);
    size_t size = 0;
    for (; text.size > 0; text = span_after(text, span_first(text).size)) {
        plain[size++] = plain_character(pass, span_first(text));
    }

    while (size > 0 && strchr(ascii_spaces, plain[size - 1]) != NULL) {
        plain[--size] = '\0';
    }
    return plain + strspn(plain, ascii_spaces);
}

static bool is_digit_of(char character, int base)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    return memchr(digits, character, (size_t)base) != NULL;
}

/* An underscore between two digits is dropped. Any other stays, and spoils the number. */
static void drop_underscores(char *text, int base)
{
    size_t size = 0;
    char previous = '\0';
    for (size_t i = 0; text[i] != '\0'; i++) {
        char character = text[i];
        if (character != '_' || !is_digit_of(previous, base) || !is_digit_of(text[i + 1], base)) {
            text[size++] = character;
        }
        previous = character;
    }
    text[size] = '\0';
}

/* 0 when the digits have no prefix. */
static int base_of_prefix(const char *digits)
{
    switch (digits[0] == '0' ? digits[1] : '\0') {
    case 'b':
        return 2;
    case 'o':
        return 8;
    case 'x':
        return 16;
    default:
        return 0;
    }
}

static _Noreturn void refuse_size(struct jinja_pass *pass)
{
    pass_fail(pass, "integers of more than 64 bits are not supported");
}

/* With a base of 0, a prefix decides. */
static bool read_integer(struct jinja_pass *pass, struct jinja_span source, int base, int64_t *out)
{
    char *text = plain_text(pass, source);
    char *digits = text + (text[0] == '-' || text[0] == '+');

    int named_base = base_of_prefix(digits);
    if (named_base != 0 && (base == 0 || base == named_base) && digits[2] != '\0') {
        base = named_base;
        digits[1] = '0';
    }
    base = base == 0 ? 10 : base;
    drop_underscores(digits, base);

    size_t count = 0;
    while (is_digit_of(digits[count], base)) {
        count++;
    }
    if (count == 0 || digits[count] != '\0') {
        return false;
    }

    errno = 0;
    *out = strtoll(text, NULL, base);
    if (errno != 0) {
        refuse_size(pass);
    }
    return true;
}

/* The result may be infinite, or not a number. */
static bool read_float(struct jinja_pass *pass, struct value value, double *out)
{
    if (value_is_number(value) || value.kind == VALUE_UNDEFINED) {
        *out = value_as_float(pass, value);
        return true;
    }
    if (value.kind != VALUE_STRING) {
        return false;
    }

    char *text = plain_text(pass, value.text);
    drop_underscores(text, 10);
    char *end = NULL;
    *out = strtod(text, &end);

    /* C also reads 0x1p3 and nan(1). */
    return end != text && *end == '\0' && strpbrk(text, "x(") == NULL;
}

static bool is_base(struct value base)
{
    return value_is_integer(base) &&
           (base.integer == 0 || (base.integer >= 2 && base.integer <= LARGEST_BASE));
}

struct value numbers_int(const struct invocation *call)
{
    struct value self = call->self;
    struct value fallback = call->given[0].kind != VALUE_ABSENT ? call->given[0] : value_integer(0);
    struct value base = call->given[1].kind != VALUE_ABSENT ? call->given[1] : value_integer(10);
    if (value_is_integer(self)) {
        return value_integer(self.integer);
    }

    int64_t integer = 0;
    if (self.kind == VALUE_STRING && is_base(base) &&
        read_integer(call->pass, self.text, (int)base.integer, &integer)) {
        return value_integer(integer);
    }

    double real = 0;
    if (!read_float(call->pass, self, &real) || !isfinite(real)) {
        return fallback;
    }
    if (real < -0x1p63 || real >= 0x1p63) {
        refuse_size(call->pass);
    }
    return value_integer((int64_t)real);
}

struct value numbers_float(const struct invocation *call)
{
    double real = 0;
    if (!read_float(call->pass, call->self, &real)) {
        return call->given[0].kind != VALUE_ABSENT ? call->given[0] : value_float(0);
    }
    if (!isfinite(real)) {
        pass_fail(call->pass, "numbers that are not finite are not supported");
    }
    return value_float(real);
}
