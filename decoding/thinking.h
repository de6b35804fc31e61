/* Which part of a reasoning model's reply each token belongs to, and which tokens must come next.
 *
 *   opening ──▶ inside ──▶ closing ──▶ answer
 *      └──────────────────────────────▲
 *
 * A model that has a marker for its answer goes from closing to opening again. */
#pragma once

#include "decoding/request.h"

enum thinking_phase {
    /* The tokens from `answer_start` on are the answer. */
    THINKING_ANSWER,

    /* Those tokens may yet prove to be a marker. If not, they begin the answer. */
    THINKING_OPENING,

    THINKING_INSIDE,

    /* The rest of the closing sequence is forced. */
    THINKING_CLOSING,
};

/* It is copied as plain bytes. */
struct thinking {
    enum thinking_phase phase;
    bool has_thought;
    size_t answer_start;
    size_t spent; /* tokens, of the budget */

    struct marker_match open;
    struct marker_match close;
    struct marker_match answer_open;
    size_t closing_place; /* in the closing sequence */
};

/* An output that has just gained a token, and the texts that it goes to. */
struct thinking_step {
    const struct decoder_request *request;
    const token_id *ids;
    size_t count;
    bool is_last; /* the output ends here */
    struct buffer *reasoning;
    struct buffer *text;
};

struct thinking thinking_start(const struct decoder_request *request);

/* The most tokens to think for, or SIZE_MAX. */
size_t thinking_most_tokens(const struct settings *settings);

/* Reads a token, in any phase but the answer's. If that phase follows, the tokens from
 * `answer_start` on are still to be added to the text. */
void thinking_read(struct thinking *thinking, const struct thinking_step *step);

/* The token that must come next, while closing. */
token_id thinking_forced_token(const struct thinking *thinking,
                               const struct decoder_request *request);

/* While opening: the token with which the `count` tokens of output go on into a marker, as the
 * model usually writes it. False if they have not begun it so. */
bool thinking_next_token(const struct thinking *thinking, const struct marker *marker,
                         const token_id *ids, size_t count, token_id *out);

/* While opening: whether a constrained answer cannot start here, because a marker must come. */
bool thinking_needs_marker(const struct thinking *thinking, const struct decoder_request *request);
