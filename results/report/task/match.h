/* Whether an answer agrees with a reference. Each is first reduced to a key under the rule. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "results/report/options.h"
#include "results/report/words.h"

/* Replaces what `key` holds. It is left empty for an empty text, or if a number is sought in vain.
 * Answers with equal keys count as one in a vote. */
void match_make_key(enum match_rule rule, struct text text, struct buffer *key);

bool match_has_same_key(const struct buffer *one, const struct buffer *other);

bool match_agrees(enum match_rule rule, struct text answer, const struct buffer *answer_key,
                  const struct buffer *reference_key);

/* SQuAD's F1 over normalised words, from 0 to 1. */
double match_token_f1(struct text answer, struct text reference);
