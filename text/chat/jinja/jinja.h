/* The part of Jinja that chat templates use. It renders what Python's jinja2 renders when set up as
 * transformers does it, and refuses by name what it does not know. docs/reference/chat.md lists
 * what is supported, and docs/limits.md the bounds on a template's time and memory. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    JINJA_SOURCE_LIMIT_BYTES = 1 << 20
};

/* A compiled template. It is immutable, so any number of threads may render it at once. */
struct jinja_template;

enum jinja_outcome {
    JINJA_RENDERED,
    JINJA_RAISED, /* the template called raise_exception: the message is its own, and no more */
    JINJA_FAILED, /* a wrong type, an unknown filter, a limit: the message starts "line N: " */
};

/* The source is UTF-8, and is copied. A failure is ERROR_BAD_INPUT and starts "line N: ", unless
 * it is about the source as a whole. */
struct jinja_template *jinja_compile(const char *source, size_t size, struct error *error);

/* Accepts NULL. */
void jinja_free(struct jinja_template *template);

/* Appends the text to `out`. `variables` is an object, which is only read. Unless the outcome is
 * JINJA_RENDERED, `out` is as it was and `error` is ERROR_BAD_INPUT. */
enum jinja_outcome jinja_render(const struct jinja_template *template, const json_t *variables,
                                struct buffer *out, struct error *error);
