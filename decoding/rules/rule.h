/* Rules turn scores into surviving candidates. Each is one file with one descriptor, and a row in
 * registry.c.
 *
 * Applying a rule proposes, and leaves no trace; accepting tells it which token was taken. */
#pragma once

#include "decoding/candidates.h"
#include "decoding/sequence.h"

struct rule_context {
    const struct settings *settings;
    const struct sequence *sequence; /* up to the token being chosen */
    void *data;                      /* from `prepare` */
    const void *state;               /* this sequence's `state_bytes` */
};

enum rule_kind {
    /* Shapes the law that is sampled, and keeps at least one token. `order` may move it. */
    RULE_FILTER,

    /* Changes the scores of particular tokens. */
    RULE_PENALTY,

    /* Only sets scores to -inf, and reads none: what it drops depends on the sequence alone. */
    RULE_BAN,
};

struct rule {
    const char *name; /* that of the setting which turns it on */
    enum rule_kind kind;
    bool (*is_active)(const struct settings *settings);
    void (*apply)(const struct rule_context *context, struct candidates *set);

    /* Set when `apply` uses only the calls of candidates.h; it saves the chain a pass. */
    bool keeps_best;

    /* Set when it only scales the scores or keeps some number of the best, reading no token's id
     * and keeping no state. It can then be applied to a shortlist. */
    bool by_rank;

    /* Optional: refuses settings that it cannot honour, with ERROR_BAD_SETTING. */
    bool (*check)(const struct settings *settings, struct error *error);

    /* Optional: data that all the sequences of an item share, such as tokenized phrases. A
     * `prepare` that fails has nothing to release. */
    bool (*prepare)(const struct decoder_request *request, void **data, struct error *error);
    void (*release)(void *data);

    /* Optional: state for each sequence. It starts zeroed and is copied as plain bytes. `accept`
     * updates it before the token joins the sequence. `set` is what the token was drawn from, after
     * every rule, or NULL in a search that does not draw. */
    size_t state_bytes;
    void (*accept)(const struct rule_context *context, const struct candidates *set, token_id id,
                   void *state);

    /* Optional, for one that knows what text may follow: whether only the end may, and up to
     * `capacity` bytes that must. */
    bool (*is_complete)(const struct rule_context *context);
    size_t (*forced_text)(const struct rule_context *context, char *out, size_t capacity);
};

struct rule_list {
    const struct rule *rules[SETTINGS_MAX_RULES];
    size_t count;
};

/* The rules that the settings turn on, in the order applied. */
struct rule_list rule_list_active(const struct settings *settings);

/* Those, after the ban on any tokens that the model itself suppresses. */
struct rule_list rule_list_for_request(const struct decoder_request *request);

/* Runs their checks, and refuses an `order` that leaves out a filter which is on. */
bool rule_list_check(const struct settings *settings, struct error *error);

extern const struct rule rule_suppress_tokens;
extern const struct rule rule_regex;
extern const struct rule rule_json_schema;
extern const struct rule rule_grammar;
extern const struct rule rule_logit_bias;
extern const struct rule rule_bad_words;
extern const struct rule rule_min_tokens;
extern const struct rule rule_repetition_penalty;
extern const struct rule rule_frequency_penalty;
extern const struct rule rule_presence_penalty;
extern const struct rule rule_no_repeat_ngram_size;
extern const struct rule rule_plausibility;
extern const struct rule rule_temperature;
extern const struct rule rule_top_k;
extern const struct rule rule_top_p;
extern const struct rule rule_min_p;
extern const struct rule rule_typical_p;
extern const struct rule rule_typical_band;
extern const struct rule rule_epsilon_cutoff;
extern const struct rule rule_eta_cutoff;
extern const struct rule rule_mirostat;
