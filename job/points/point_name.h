/* The names of points, such as `nucleus,top_p=0.9,seed=1`. Digests cover them, so the way that they
 * are spelled must never change. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"

/* Checks the JSON string that a job gives as a point's own name. */
bool point_name_check(const json_t *name, struct error *error);

/* What a point calls one of an axis's models: a folder has as many of its last parts as tell it
 * from the others. It points into `name`. */
const char *point_name_of_model(const char *name, const json_t *axis);

/* A new string by which a point calls a text that has no name of its own: the text if it is one
 * short word, or else its first words and a hash, such as "Answer-briefly-3f9a07". */
json_t *point_name_of_text(const json_t *text);

/* A name to free(). `group` may be NULL; `swept` is an object of values as Sheaf writes them. */
char *point_name_make(const char *group, json_t *swept);
