/* Borrowed runs of valid UTF-8, and a way to compose new ones. */
#pragma once

#include <stdint.h>

#include "text/chat/jinja/pass.h"

/* It may hold NUL, and need not end with one. `bytes` is never NULL. */
struct jinja_span {
    const char *bytes;
    size_t size;
};

struct jinja_span span_of(const char *text);

/* Bytes from `start` up to `end`; and from `start` on. */
struct jinja_span span_part(struct jinja_span span, size_t start, size_t end);
struct jinja_span span_after(struct jinja_span span, size_t start);

bool span_equal(struct jinja_span left, struct jinja_span right);
bool span_is(struct jinja_span span, const char *text);
bool span_starts_with(struct jinja_span span, struct jinja_span prefix);

/* Where `part` first occurs; span.size when it does not. */
size_t span_find(struct jinja_span span, struct jinja_span part);

/* These take text off the start of a span: `prefix`, if it is there; and all before the first of
 * some ASCII characters, or all there is. */
bool span_take(struct jinja_span *span, const char *prefix);
struct jinja_span span_take_until(struct jinja_span *span, const char *stops);

/* The first and the last character of a span that is not empty. */
struct jinja_span span_first(struct jinja_span span);
struct jinja_span span_last(struct jinja_span span);

uint32_t span_code_point(struct jinja_span character);

/* White space is what Python takes it to be. */
bool span_is_space(struct jinja_span character);
struct jinja_span span_skip_space(struct jinja_span span);
struct jinja_span span_drop_trailing_space(struct jinja_span span);

/* A copy that ends with NUL. */
const char *span_to_string(struct jinja_pass *pass, struct jinja_span span);

/* Text that grows in a pass's memory. Zero-initialise it, apart from `pass`. */
struct composer {
    struct jinja_pass *pass;
    char *bytes;
    size_t size;
    size_t capacity;
};

void composer_add(struct composer *composer, struct jinja_span span);
void composer_add_string(struct composer *composer, const char *text);
void composer_add_code_point(struct composer *composer, uint32_t code_point);

/* For a number or an escape: at most 63 bytes. */
void composer_add_format(struct composer *composer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct jinja_span composer_span(const struct composer *composer);
