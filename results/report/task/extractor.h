/* Takes the answer out of a text: first a member of its JSON, and then a pattern's last match. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "results/report/words.h"

struct extractor;

/* `field` and `pattern` may each be NULL. */
struct extractor *extractor_create(const char *field, const char *pattern, struct error *error);

/* Accepts NULL. */
void extractor_free(struct extractor *extractor);

/* The answer is trimmed, is empty if there is none, and lasts until the next call. It fails only
 * if the pattern takes too long. */
bool extractor_take(struct extractor *extractor, struct text text, struct text *answer,
                    struct error *error);
