/* A prompt template: text in which {name} stands for a row's field, named by its path.
 * \n, \t, \\, {{ and }} are escapes; any other backslash is itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    TEMPLATE_MAX_SLOTS = 64
};

struct template_slot {
    char *field;
    size_t offset; /* where in `frame` its value goes */
};

/* Zero-initialised is empty. */
struct prompt_template {
    struct buffer frame; /* all the text between the slots */
    struct template_slot slots[TEMPLATE_MAX_SLOTS];
    size_t slot_count;
};

/* Fills an empty template, which must be freed even after a failure. It has at least one slot. */
bool template_parse(const char *text, struct prompt_template *out, struct error *error);

void template_free(struct prompt_template *pattern);

/* Appends a template in which each backslash of `text` stands for itself. */
void template_escape_backslashes(const char *text, struct buffer *out);

/* A template to free(), in which each slot that `variables` names has become that string's text.
 * Templates that mean the same come out the same. `text` must parse, and `variables` may be NULL.
 * If `slots` is not NULL, that object gains the name of each slot of `text`. */
char *template_fill(const char *text, const json_t *variables, json_t *slots);
