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

struct rule {
    const char *name;
    bool (*is_active)(const struct settings *settings);
    void (*apply)(const struct rule_context *context, struct candidates *set);

    /* Set when `apply` uses only the calls of candidates.h; it saves the chain a pass. */
    bool keeps_best;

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
};

struct rule_list {
    const struct rule *rules[SETTINGS_MAX_RULES];
    size_t count;
};

/* The rules that the settings turn on, in the order applied. */
struct rule_list rule_list_active(const struct settings *settings);

extern const struct rule rule_temperature;
extern const struct rule rule_top_k;
extern const struct rule rule_top_p;
