/* Stop strings beside a constraint. One ends the text only where what precedes it is complete, and
 * there the model may write it even though the constraint does not allow it. */
#pragma once

#include "decoding/sequence.h"
#include "grammar/matcher.h"

struct constraint_stops {
    struct token_list *spellings; /* the tokenizer's own, of each stop string */
    size_t count;
};

/* Free `stops` whether or not this succeeds. */
bool constraint_stops_init(struct constraint_stops *stops, const struct decoder_request *request,
                           size_t vocabulary_size, struct error *error);

void constraint_stops_free(struct constraint_stops *stops);

/* Adds to the mask the tokens that begin or continue a stop string after a complete answer. */
void constraint_stops_allow(const struct constraint_stops *stops, struct matcher *matcher,
                            const struct matcher_text *answer, const struct sequence *sequence,
                            uint32_t *mask);

/* Whether the first `size` bytes of the answer's text are complete. */
bool constraint_stops_may_cut(struct matcher *matcher, const struct matcher_text *answer,
                              const struct decoder_request *request, size_t size);
