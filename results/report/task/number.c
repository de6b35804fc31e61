#include "results/report/task/number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char minus_sign[] = "\u2212";

struct number {
    size_t begin;
    size_t end;
    long double value;
    bool has_decimal_comma;
};

static bool is_at(struct text text, size_t offset, const char *bytes)
{
    size_t size = strlen(bytes);
    return offset + size <= text.size && memcmp(text.bytes + offset, bytes, size) == 0;
}

static size_t count_digits(struct text text, size_t offset)
{
    size_t end = offset;
    while (end < text.size && isdigit((unsigned char)text.bytes[end])) {
        end++;
    }
    return end - offset;
}

static bool follows_letter_or_digit(struct text text, size_t offset)
{
    return offset > 0 && isalnum((unsigned char)text.bytes[offset - 1]);
}

/* The point of "so.5" or "...5" ends a sentence. */
static bool starts_number(struct text text, size_t offset)
{
    if (!is_at(text, offset, ".")) {
        return count_digits(text, offset) > 0;
    }
    bool is_attached =
        follows_letter_or_digit(text, offset) || (offset > 0 && is_at(text, offset - 1, "."));
    return !is_attached && count_digits(text, offset + 1) > 0;
}

/* The offset past a mark and the digits after it, or `offset` if they are not there. */
static size_t skip_part(struct text text, size_t offset, const char *mark)
{
    size_t digits = is_at(text, offset, mark) ? count_digits(text, offset + strlen(mark)) : 0;
    return digits > 0 ? offset + strlen(mark) + digits : offset;
}

static size_t end_of_decimal(struct text text, size_t begin)
{
    static const char *const exponents[] = {"e", "e+", "e-", "E", "E+", "E-", NULL};

    size_t end = begin + count_digits(text, begin);
    bool may_have_thousands = end - begin <= 3 && text.bytes[begin] != '0';
    while (may_have_thousands && skip_part(text, end, ",") == end + strlen(",000")) {
        end += strlen(",000");
    }
    end = skip_part(text, end, ".");

    size_t with_exponent = end;
    for (size_t i = 0; exponents[i] != NULL && with_exponent == end; i++) {
        with_exponent = skip_part(text, end, exponents[i]);
    }
    return with_exponent;
}

/* As in "2,5": a comma between digits that marks no thousands, and is not one of a list's. */
static bool is_decimal_comma(struct text text, size_t begin, size_t offset)
{
    size_t end = skip_part(text, offset, ",");
    bool follows_digits = offset == begin + count_digits(text, begin);
    bool is_in_list = (begin > 0 && is_at(text, begin - 1, ",")) ||
                      skip_part(text, end, ",") > end || skip_part(text, end, ".") > end;
    return end > offset && follows_digits && !is_in_list;
}

static struct number read_decimal(struct text text, size_t begin)
{
    struct number number = {.begin = begin, .end = end_of_decimal(text, begin)};
    number.has_decimal_comma = is_decimal_comma(text, begin, number.end);
    if (number.has_decimal_comma) {
        number.end = skip_part(text, number.end, ",");
    }

    struct buffer digits = {0};
    for (size_t i = begin; i < number.end; i++) {
        if (text.bytes[i] != ',') {
            buffer_append_byte(&digits, text.bytes[i]);
        } else if (number.has_decimal_comma) {
            buffer_append_byte(&digits, '.');
        }
    }

    number.value = strtold(buffer_string(&digits), NULL);
    buffer_free(&digits);
    return number;
}

/* The hyphen of "3-5" or "GPT-2" is no sign. */
static void take_sign(struct text text, struct number *number)
{
    size_t end = number->begin - (number->begin > 0 && is_at(text, number->begin - 1, "$"));
    static const char *const signs[] = {"-", minus_sign, NULL};
    for (size_t i = 0; signs[i] != NULL; i++) {
        size_t size = strlen(signs[i]);
        if (end >= size && is_at(text, end - size, signs[i]) &&
            !follows_letter_or_digit(text, end - size)) {
            number->begin = end - size;
            number->value = 0 - number->value; /* not -value, which would make -0 */
        }
    }
}

static struct number read_number(struct text text, size_t begin)
{
    struct number number = read_decimal(text, begin);
    if (skip_part(text, number.end, "/") > number.end) {
        struct number below = read_decimal(text, number.end + 1);
        if (below.value > 0) {
            number.value /= below.value;
            number.end = below.end;
        }
    }
    take_sign(text, &number);
    return number;
}

/* Its end is 0 if there is none. */
static struct number find_last(struct text text)
{
    struct number last = {0};
    for (size_t offset = 0; offset < text.size;) {
        if (starts_number(text, offset)) {
            last = read_number(text, offset);
            offset = last.end;
        } else {
            offset++;
        }
    }
    return last;
}

/* A long double has too few digits to tell long integers apart. */
static bool append_if_integer(struct buffer *out, struct text text, struct number number)
{
    struct buffer digits = {0};
    buffer_append_string(&digits, number.value < 0 ? "-" : "");
    bool is_integer = !number.has_decimal_comma;
    for (size_t i = number.begin; i < number.end; i++) {
        char byte = text.bytes[i];
        is_integer = is_integer && strchr("./eE", byte) == NULL;
        if (isdigit((unsigned char)byte)) {
            buffer_append_byte(&digits, byte);
        }
    }

    if (is_integer) {
        buffer_append(out, digits.data, digits.size);
    }
    buffer_free(&digits);
    return is_integer;
}

bool number_append_last(struct buffer *out, struct text text)
{
    struct number number = find_last(text);
    bool is_long = number.value >= 1e18L || number.value <= -1e18L;
    if (number.end > 0 && !(is_long && append_if_integer(out, text, number))) {
        buffer_append_format(out, is_long ? "%.0Lf" : "%.18Lg", number.value);
    }
    return number.end > 0;
}

bool number_is_all_of(struct text text)
{
    struct number number = find_last(text);
    return number.end > 0 && number.begin == 0 && number.end == text.size;
}
