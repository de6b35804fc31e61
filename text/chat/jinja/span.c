#include "text/chat/jinja/span.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "base/utf8.h"

struct jinja_span span_of(const char *text)
{
    return (struct jinja_span){text, strlen(text)};
}

struct jinja_span span_part(struct jinja_span span, size_t start, size_t end)
{
    return (struct jinja_span){span.bytes + start, end - start};
}

struct jinja_span span_after(struct jinja_span span, size_t start)
{
    return span_part(span, start, span.size);
}

bool span_equal(struct jinja_span left, struct jinja_span right)
{
    return left.size == right.size && span_starts_with(left, right);
}

bool span_is(struct jinja_span span, const char *text)
{
    return span_equal(span, span_of(text));
}

bool span_starts_with(struct jinja_span span, struct jinja_span prefix)
{
    return prefix.size <= span.size && memcmp(span.bytes, prefix.bytes, prefix.size) == 0;
}

size_t span_find(struct jinja_span span, struct jinja_span part)
{
    const char *found = memmem(span.bytes, span.size, part.bytes, part.size);
    return found != NULL ? (size_t)(found - span.bytes) : span.size;
}

bool span_take(struct jinja_span *span, const char *prefix)
{
    bool found = span_starts_with(*span, span_of(prefix));
    if (found) {
        *span = span_after(*span, strlen(prefix));
    }
    return found;
}

struct jinja_span span_take_until(struct jinja_span *span, const char *stops)
{
    size_t size = 0;
    while (size < span->size && (span->bytes[size] == '\0' || !strchr(stops, span->bytes[size]))) {
        size++;
    }

    struct jinja_span taken = span_part(*span, 0, size);
    *span = span_after(*span, size);
    return taken;
}

struct jinja_span span_first(struct jinja_span span)
{
    size_t end = 1;
    while (end < span.size && utf8_is_continuation(span.bytes[end])) {
        end++;
    }
    return span_part(span, 0, end);
}

struct jinja_span span_last(struct jinja_span span)
{
    size_t start = span.size - 1;
    while (start > 0 && utf8_is_continuation(span.bytes[start])) {
        start--;
    }
    return span_after(span, start);
}

uint32_t span_code_point(struct jinja_span character)
{
    uint32_t code_point = (unsigned char)character.bytes[0];
    if (character.size > 1) {
        code_point &= 0x7FU >> character.size;
    }
    for (size_t i = 1; i < character.size; i++) {
        code_point = code_point << 6 | ((unsigned char)character.bytes[i] & 0x3FU);
    }
    return code_point;
}

bool span_is_space(struct jinja_span character)
{
    uint32_t c = span_code_point(character);
    if (c < 0x80) {
        return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
    }
    return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
           c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

struct jinja_span span_skip_space(struct jinja_span span)
{
    while (span.size > 0 && span_is_space(span_first(span))) {
        span = span_after(span, span_first(span).size);
    }
    return span;
}

struct jinja_span span_drop_trailing_space(struct jinja_span span)
{
    while (span.size > 0 && span_is_space(span_last(span))) {
        span.size -= span_last(span).size;
    }
    return span;
}

const char *span_to_string(struct jinja_pass *pass, struct jinja_span span)
{
    return memcpy(pass_allocate(pass, span.size + 1, 1), span.bytes, span.size);
}

void composer_add(struct composer *composer, struct jinja_span span)
{
    pass_spend(composer->pass, 1);
    if (span.size == 0) {
        return;
    }

    size_t size = composer->size + span.size;
    if (size > (size_t)PASS_TEXT_LIMIT_MIB << 20) {
        pass_fail(composer->pass, "the template makes a text of more than %d MiB",
                  PASS_TEXT_LIMIT_MIB);
    }

    composer->bytes =
        pass_grow(composer->pass, composer->bytes, composer->size, &composer->capacity, size, 1);
    memcpy(composer->bytes + composer->size, span.bytes, span.size);
    composer->size = size;
}

void composer_add_string(struct composer *composer, const char *text)
{
    composer_add(composer, span_of(text));
}

void composer_add_code_point(struct composer *composer, uint32_t code_point)
{
    char bytes[4];
    size_t size = (size_t)utf8proc_encode_char((int32_t)code_point, (uint8_t *)bytes);
    composer_add(composer, (struct jinja_span){bytes, size});
}

void composer_add_format(struct composer *composer, const char *format, ...)
{
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    /* Formatting takes as long as several ordinary steps. */
    pass_spend(composer->pass, 8);
    composer_add_string(composer, text);
}

struct jinja_span composer_span(const struct composer *composer)
{
    return (struct jinja_span){composer->size > 0 ? composer->bytes : "", composer->size};
}
