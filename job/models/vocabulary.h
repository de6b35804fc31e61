/* A model's tokenizer, as decoding sees it. */
#pragma once

#include <stddef.h>

#include "base/tokens.h"
#include "decoding/vocabulary.h"
#include "model/tokenizer/tokenizer.h"

/* The tokenizer must outlive it. Of `eos_ids` it keeps those below `vocabulary_size`, since the
 * model can never produce the others. */
struct vocabulary *job_vocabulary_create(const struct tokenizer *tokenizer,
                                         const struct token_list *eos_ids, size_t vocabulary_size);

/* Accepts NULL. */
void job_vocabulary_free(struct vocabulary *vocabulary);
