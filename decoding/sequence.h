/* One continuation of a prompt as it grows: its tokens, text, log-probabilities, finish reason and
 * rule state. It holds no lanes, so a search or a drafter copies it freely. */
#pragma once

#include "base/buffer.h"
#include "decoding/prediction.h"
#include "decoding/request.h"
#include "decoding/thinking.h"

struct sequence;

/* What all the sequences of an item share. */
struct sequence_plan {
    const struct decoder_request *request;
    size_t token_limit; /* max_tokens, or less where the context ends first */
    size_t alternative_count;
    size_t rule_state_bytes;

    /* Optional: whether a stop string may cut the text to `size` bytes. */
    bool (*may_cut)(const void *judge, const struct sequence *sequence, size_t size);
    const void *judge;
};

struct sequence {
    const struct sequence_plan *plan;
    struct token_list history; /* the prompt, then the output */
    size_t count;              /* of the output */
    struct buffer text;        /* of the answer */
    struct buffer reasoning;
    struct thinking thinking;
    enum finish_reason finish_reason;

    double logprob;
    float *token_logprobs; /* [count] */
    size_t token_logprob_capacity;
    struct alternative *alternatives; /* [count][alternative_count] */
    size_t alternative_capacity;

    void *rule_state; /* the chain's */
};

/* An empty output with zeroed rule state. The plan must outlive it. */
void sequence_init(struct sequence *sequence, const struct sequence_plan *plan);

/* Accepts a zeroed struct. */
void sequence_free(struct sequence *sequence);

/* Overwrites another sequence of the same plan, reusing its memory. */
void sequence_copy(struct sequence *to, const struct sequence *from);

/* The `count` generated tokens. */
const token_id *sequence_output_ids(const struct sequence *sequence);

/* Whether a token would end a sequence: EOS unless that is ignored, or a stop token, which means
 * nothing while the model thinks. */
bool sequence_is_stop_token(const struct sequence *sequence, token_id id);

/* Whether only a token of the markers of thinking may come next. */
bool sequence_is_in_markers(const struct sequence *sequence);

/* The bytes that a token adds to the text: for a special one, as skip_special_tokens says. */
const char *sequence_token_text(const struct settings *settings,
                                const struct vocabulary *vocabulary, token_id id, size_t *size);

/* Adds a token to an unfinished sequence, which may finish it. The prediction gives the
 * log-probabilities; a draft, which needs none, passes NULL. */
void sequence_append(struct sequence *sequence, token_id id, const struct prediction *prediction);

/* Adds the next token of a longer sequence with the same start, and its log-probabilities. */
void sequence_append_from(struct sequence *sequence, const struct sequence *longer);

/* Records a token that was given rather than chosen. Nothing finishes the sequence. */
void sequence_append_given(struct sequence *sequence, token_id id,
                           const struct prediction *prediction);

/* Takes back the tokens of the answer, and keeps those of the thinking. */
void sequence_drop_answer(struct sequence *sequence);

/* Finishes a sequence that has no answer yet with one that was found apart from it. */
void sequence_append_answer(struct sequence *sequence, const struct decoder_output *answer);

/* A view, valid until the sequence changes. */
struct decoder_output sequence_output(const struct sequence *sequence);
