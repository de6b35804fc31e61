/* Rules turn scores into surviving candidates. Each is one file, which holds its settings and its
 * descriptor, and a row in registry.c. min_p.c is a short one.
 *
 * `apply` must change no state, since a search may try a position and discard it. `accept` then
 * tells the rule which token was taken. */
#pragma once

#include "decoding/candidates.h"
#include "decoding/sequence.h"
#include "decoding/settings/types/type.h"
#include "grammar/grammar.h"

struct rule_context {
    const struct rule *rule;
    const struct settings *settings;
    const union setting_value *values; /* of the rule's own settings, in the order declared */

    /* `check` gets none of the rest, and `prepare` only the request. */
    const struct decoder_request *request;
    const struct sequence *sequence; /* up to the token being chosen */
    void *data;                      /* from `prepare` */
    const void *state;               /* this sequence's `state_bytes` */
};

enum rule_kind {
    /* Reshapes the distribution, keeping at least one token. The `order` setting may move it. */
    RULE_FILTER,

    /* Changes the scores of particular tokens. */
    RULE_PENALTY,

    /* Only sets scores to -inf, and reads none: what it drops depends on the sequence alone. */
    RULE_BAN,
};

struct rule {
    const char *name; /* that of the setting which turns it on */
    enum rule_kind kind;

    /* The rule is on when the first of its settings differs from its baseline. One that declares
     * no settings has `is_active` instead. */
    struct setting_section settings;
    bool (*is_active)(const struct settings *settings);

    void (*apply)(const struct rule_context *context, struct candidates *set);

    /* Set when `apply` uses only the calls of candidates.h; it saves the chain a pass. */
    bool keeps_best;

    /* Set when it only scales the scores or keeps some number of the best, reading no token's id
     * and keeping no state. It can then be applied to a shortlist. */
    bool by_rank;

    /* Set when what it does depends on the request's stream, through noise_uniform. */
    bool is_random;

    /* Optional, for a rule without state: whether `apply` would change nothing here. */
    bool (*is_idle)(const struct sequence *sequence);

    /* Optional: refuses settings that it cannot honour, with ERROR_BAD_SETTING. */
    bool (*check)(const struct rule_context *context, struct error *error);

    /* Optional: data that all the sequences of an item share, such as tokenized phrases. A
     * `prepare` that fails has nothing to release. */
    bool (*prepare)(const struct rule_context *context, void **data, struct error *error);
    void (*release)(void *data);

    /* Optional: state for each sequence. It starts zeroed and is copied as plain bytes. `accept`
     * updates it before the token joins the sequence. `set` is what the token was drawn from, after
     * every rule, or NULL in a search that does not draw. */
    size_t state_bytes;
    void (*accept)(const struct rule_context *context, const struct candidates *set, token_id id,
                   void *state);

    /* Optional, for a constraint: whether the text must end here, and up to `capacity` bytes that
     * must come next. */
    bool (*is_complete)(const struct rule_context *context);
    size_t (*forced_text)(const struct rule_context *context, char *out, size_t capacity);

    /* Optional, for a constraint: whether a stop string may cut the text to `size` bytes. */
    bool (*may_cut)(const struct rule_context *context, size_t size);

    /* For a constraint: translates the text of its setting. */
    grammar_compiler *compile;
};
