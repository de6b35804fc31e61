/* The thinking of a model whose search only scores answers, as a choice does. It is drawn token by
 * token first, and the search then starts after it, as if it were part of the prompt. */
#pragma once

#include "decoding/search/search.h"

struct forethought;

/* Whether the request's search needs one. */
bool forethought_is_needed(const struct decoder_request *request);

/* Uses the method's source, and wants a position of it. NULL on failure. */
struct forethought *forethought_create(struct method *method, struct error *error);

/* Accepts NULL. */
void forethought_destroy(struct forethought *forethought);

/* Once it has finished, the method's lanes and its token limit allow for the thinking. */
enum decoder_state forethought_advance(struct forethought *forethought, struct workspace *workspace,
                                       struct error *error);

/* Whether the thinking left no room for an answer. */
bool forethought_is_cut(const struct forethought *forethought);

/* Adds the search's answer to the thinking. Call it once, unless the thinking was cut. */
void forethought_add_answer(struct forethought *forethought, const struct decoder_output *answer);

struct decoder_output forethought_output(const struct forethought *forethought);
