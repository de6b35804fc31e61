/* A model's tokenizer, as decoding sees it. */
#pragma once

#include <stddef.h>

#include "base/tokens.h"
#include "grammar/vocabulary.h"
#include "sheaf.pb-c.h"
#include "text/tokenizer/tokenizer.h"

/* The tokenizer must outlive it. The end tokens are the checkpoint's `eos_ids` and the seal's. Ids
 * from `vocabulary_size` up are left out, since the model can never produce them. */
struct vocabulary *job_vocabulary_create(const struct tokenizer *tokenizer, const Sheaf__Seal *seal,
                                         const struct token_list *eos_ids, size_t vocabulary_size);

/* Accepts NULL. */
void job_vocabulary_free(struct vocabulary *vocabulary);
