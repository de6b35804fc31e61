/* A lane host and a vocabulary over made-up models, for testing methods without running one. */
#pragma once

#include "decoding/decoder.h"

struct fake_model {
    struct lane_model_shape shape;

    /* The logits after `count` tokens. When NULL, `context` is a row of floats for every position.
     */
    void (*logits)(const struct fake_model *model, const token_id *tokens, size_t count,
                   float *out);

    /* The hidden state at the last of `count` tokens; needed only if some lane wants it. */
    void (*hidden)(const struct fake_model *model, const token_id *tokens, size_t count,
                   float *out);

    const void *context;
};

/* A `logits` function. `context` is a square table of doubles, whose row t holds the
 * probabilities that follow token t. */
void fake_model_bigram(const struct fake_model *model, const token_id *tokens, size_t count,
                       float *out);

struct fake_lane;

/* Fill in `models`, and `vocabulary.eos_ids` if any, then call fake_host_start. */
struct fake_host {
    struct lane_host host;
    struct fake_model models[LANE_MODEL_COUNT];

    /* Token i reads as pieces[i], or as nothing past `piece_count`. Text is encoded by taking the
     * longest piece each time. */
    struct vocabulary vocabulary;
    const char *const *pieces;
    size_t piece_count;
    const char *const *special_texts; /* optional, [piece_count]; NULL for an ordinary token */

    size_t step_count;
    size_t open_lane_count;
    struct decoder_demand peak; /* the most held at any step */
    struct fake_lane *lanes;
};

void fake_host_start(struct fake_host *fake);

/* Computes what the lanes want, and frees what was delivered before. */
void fake_host_step(struct fake_host *fake);

/* Fails the test if a lane is still open. */
void fake_host_finish(struct fake_host *fake);

/* A started host on the heap, for a cmocka setup. `eos` is its one EOS token. */
struct fake_host *fake_host_create(const struct fake_host *description, token_id eos);

/* The cmocka teardown for a state that fake_host_create made. */
int fake_host_teardown(void **state);

/* A decoder that has run to its end. It must not move. */
struct fake_run {
    struct settings settings;
    struct decoder *decoder;
    enum decoder_state state;
    struct error error;
    struct decoder_output output; /* the first, if it finished */
};

/* Checked settings from JSON in which ' stands for ". */
void fake_settings(struct settings *settings, const char *json);

/* Decodes one sample, and fails the test if the decoder takes more than it demanded. */
void fake_run(struct fake_run *run, struct fake_host *fake, const char *settings_json,
              const token_id *prompt, size_t prompt_count, uint32_t sample);

void fake_run_free(struct fake_run *run);
