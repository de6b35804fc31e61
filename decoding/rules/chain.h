/* One item's rules, in order. What they remember about a sequence is kept in that sequence, so one
 * chain serves all of the item's beams and drafts. */
#pragma once

#include "decoding/rules/rule_list.h"

struct chain_link {
    struct rule_context context; /* without a sequence or its state */
    size_t state_offset;
};

struct chain {
    struct chain_link links[SETTINGS_MAX_RULES];
    size_t count;
    size_t state_bytes; /* for each sequence */
};

/* Prepares the rules. Close the chain even when this fails. */
bool chain_open(struct chain *chain, const struct rule_list *rules,
                const struct decoder_request *request, struct error *error);

void chain_close(struct chain *chain);

/* Applies every rule for the sequence's next token, or only the one at `index`. Fails, naming the
 * rule, when no token is left (ERROR_NO_CANDIDATES) or a score overflows (ERROR_BAD_LOGITS).
 * Where the first rule allows only the markers of thinking, no ban acts after it. */
bool chain_apply(const struct chain *chain, const struct sequence *sequence, struct candidates *set,
                 struct error *error);
bool chain_apply_one(const struct chain *chain, size_t index, const struct sequence *sequence,
                     struct candidates *set, struct error *error);

/* Tells the rules which token was taken from `set`. Call it before sequence_append. */
void chain_accept(const struct chain *chain, struct sequence *sequence,
                  const struct candidates *set, token_id id);

/* Call after sequence_append: finishes the sequence if the rules let nothing but the end follow. */
void chain_finish(const struct chain *chain, struct sequence *sequence);

/* As a sequence plan's `may_cut`, with a chain as its judge. */
bool chain_may_cut(const void *judge, const struct sequence *sequence, size_t size);

/* Writes up to `capacity` bytes that the rules force to come next, and returns how many. */
size_t chain_forced_text(const struct chain *chain, const struct sequence *sequence, char *out,
                         size_t capacity);
