/* One item's decoding method, over the lanes of a host.
 *
 *     struct decoder *decoder = decoder_create(&request, host, error);
 *     do {
 *         // compute what the host's lanes want
 *     } while (decoder_advance(decoder, workspace, error) == DECODER_RUNNING);
 *
 * A method is a source (lanes into scores), a chain of rules (scores into surviving candidates) and
 * a search (candidates into tokens); the settings choose each. One thread at a time uses a decoder,
 * and it may be another thread at each call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/isa.h"
#include "decoding/lane.h"
#include "decoding/settings/settings.h"
#include "grammar/vocabulary.h"

struct explanation;
struct matcher_pool;

/* All that these point to must outlive the decoder. */
struct decoder_request {
    const struct settings *settings; /* passed settings_check */
    const struct vocabulary *vocabulary;
    const token_id *prompt; /* at least one token */
    size_t prompt_count;
    struct hash stream; /* from decoder_stream */

    /* What guidance steers away from. With no tokens, it starts from the prompt's last. */
    const token_id *negative_prompt;
    size_t negative_prompt_count;

    /* Needed for a regex, schema or grammar. Only creating and destroying a decoder use it. */
    struct matcher_pool *matchers;

    /* Only with max_tokens 0: the output to score. Without one, the prompt is what is scored. */
    bool has_continuation;
    const token_id *continuation;
    size_t continuation_count;

    /* The prompt ended with a space, which now goes before each option of a choice. */
    bool options_take_space;

    /* Optional: filled in before the search starts, in place of the prompt's log-probabilities. */
    struct explanation *explanation;

    /* In a job of format version 1, no stop string matches a special token, and constrained output
     * that is cut is a result like any other. */
    bool is_version_1;
};

/* Whether an output that ends with FINISH_LENGTH is a failure, ERROR_INCOMPLETE. */
bool decoder_must_finish(const struct decoder_request *request);

/* The bytes that a token adds to the text: for a special one, as skip_special_tokens says. */
const char *decoder_token_text(const struct settings *settings, const struct vocabulary *vocabulary,
                               token_id id, size_t *size);

/* The noise stream of a sample. `id` is the row's id, or NULL when the row carries its own seed. */
struct hash decoder_stream(int64_t seed, const char *id, size_t id_size, uint32_t sample);

/* The most that a decoder asks of its host at once, by model. */
struct decoder_demand {
    size_t lanes[LANE_MODEL_COUNT];
    size_t positions[LANE_MODEL_COUNT]; /* over all lanes, as if none were shared */
    size_t repeated[LANE_MODEL_COUNT];  /* of those, the second and later copies of a prompt */
};

struct decoder_demand decoder_demand(const struct decoder_request *request,
                                     const struct lane_model_shape shapes[LANE_MODEL_COUNT]);

enum finish_reason {
    FINISH_NONE,
    FINISH_STOP,
    FINISH_LENGTH,
};

struct alternative {
    token_id id;
    float logprob;
};

/* What speculation did. It varies from run to run, unlike the rest of a result. */
struct draft_tally {
    const char *drafter; /* NULL without one */
    size_t drafted;
    size_t accepted;
};

/* One result. Log-probabilities are the model's own, before any rule. */
struct decoder_output {
    enum finish_reason finish_reason;

    const token_id *ids; /* with a final EOS or stop token */
    size_t count;

    const char *text; /* raw bytes, without that token or a stop string; never NULL */
    size_t text_size;

    double logprob;
    const float *token_logprobs; /* [count]; NULL without `logprobs` */

    bool has_score;
    double score; /* what a beam search ranks by */

    const double *choice_probs; /* one for each option of `choice`; NULL without it */

    /* [count][alternative_count], best first. The vocabulary gives their texts. */
    const struct alternative *alternatives;
    size_t alternative_count;

    struct draft_tally drafts;
};

/* One thread's scratch memory and choice of kernels. It serves any decoder whose models have at
 * most `vocabulary_size` logits, and keeps nothing between calls. */
struct workspace;

struct workspace *workspace_create(size_t vocabulary_size, enum isa isa);

/* Accepts NULL. */
void workspace_destroy(struct workspace *workspace);

enum decoder_state {
    DECODER_RUNNING,  /* its lanes want more */
    DECODER_FINISHED, /* its outputs are ready */
    DECODER_FAILED,   /* the error says why; it concerns this item alone */
};

struct decoder;

/* Opens the lanes and says what they want first: at least one of them wants something. Prompt and
 * output together stay within the context, so a prompt that fills it is ERROR_PROMPT_TOO_LONG
 * unless max_tokens is 0. */
struct decoder *decoder_create(const struct decoder_request *request, struct lane_host *host,
                               struct error *error);

/* Releases the lanes that remain, so the host must still exist. Accepts NULL. */
void decoder_destroy(struct decoder *decoder);

/* Call each time that the host has delivered what the lanes wanted, until it stops running. */
enum decoder_state decoder_advance(struct decoder *decoder, struct workspace *workspace,
                                   struct error *error);

/* Once finished: the results, best first. They point into the decoder. There is at least one, but
 * a search that ranks its results may find fewer than `n`. */
size_t decoder_output_count(const struct decoder *decoder);
struct decoder_output decoder_output(const struct decoder *decoder, size_t index);

/* Once finished: one for each token of the prompt, the first NaN; or NULL if none were wanted. */
const float *decoder_prompt_logprobs(const struct decoder *decoder);
