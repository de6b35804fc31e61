/* The normalizer, the pre-tokenizer and the decoder have one shape: a series of steps, each of
 * which turns a list of pieces into another. A "Sequence" in the file is flattened on loading. */
#pragma once

#include "text/tokenizer/steps/step.h"

/* Zero-initialised, it changes nothing. */
struct tokenizer_stage {
    struct step *steps;
    size_t count;
    size_t capacity;
};

/* Reads the stage from the root of tokenizer.json. Free it even after a failure. */
bool stage_load(struct tokenizer_stage *stage, enum stage_role role, const json_t *root,
                struct error *error);

void stage_free(struct tokenizer_stage *stage);

/* Replaces `pieces` by the result. `spare` is working memory, worth keeping between calls. */
bool stage_apply(const struct tokenizer_stage *stage, enum text_place place, struct pieces *pieces,
                 struct pieces *spare, struct error *error);
