/* A source turns lanes into one vector of scores. It has a lane for each active stage; each holds
 * that stage's own prompt and then the same output, so they are edited together. */
#pragma once

#include "decoding/source/stage.h"

enum {
    SOURCE_MAX_LANES = 3
};

struct source_lane {
    const struct source_stage *stage;
    struct lane *lane;
    size_t prompt_count;
};

/* It may be moved by assignment. Zeroed, it is closed. */
struct source {
    const struct settings *settings;
    struct lane_host *host;
    struct source_lane lanes[SOURCE_MAX_LANES]; /* the first holds the item's own prompt */
    size_t lane_count;
    size_t wanted; /* positions, at the last source_want */
};

/* Opens the lanes with their prompts, wanting nothing yet. `model` is LANE_TARGET or LANE_DRAFT.
 * Fails, closed, with ERROR_PROMPT_TOO_LONG when a prompt leaves no room for a token to generate,
 * and with ERROR_BAD_TOKEN when it holds an id that its lane's model lacks. */
bool source_open(struct source *source, const struct decoder_request *request,
                 struct lane_host *host, enum lane_model model, struct error *error);

void source_close(struct source *source);

/* Opens `to` with the same tokens, sharing what has been computed. */
void source_fork(struct source *to, const struct source *from);

/* How many output tokens the lanes hold, and how many fit in the tightest of their contexts. */
size_t source_output_count(const struct source *source);
size_t source_output_limit(const struct source *source);

/* A model whose padded vocabulary lacks the id reads token 0 in its place. That happens only when
 * the id was not chosen from this source, as when a draft follows a target with more ids. */
void source_append(struct source *source, token_id id);

/* Says that tokens appended from now on may be taken back, or that none will be. */
void source_mark(struct source *source);
void source_unmark(struct source *source);

/* Keeps the first `output_count` tokens of the output. */
void source_truncate(struct source *source, size_t output_count);

/* Makes the output so far a part of each lane's prompt. */
void source_absorb_output(struct source *source);

/* How many positions it may want at once, if the first follows `output_count` tokens of output. */
size_t source_most_wanted(const struct source *source, size_t output_count);

/* Asks for the scores after each of the last `positions` tokens. */
void source_want(struct source *source, size_t positions);

/* Scores one of the positions delivered, counted from the oldest, and gives the first lane's own
 * prediction there. Editing the lanes does not disturb what was delivered. */
bool source_score(const struct source *source, size_t position, struct workspace *workspace,
                  struct candidates *set, struct prediction *prediction, struct error *error);

/* Gives that prediction as a summary which lists `top_count` tokens, if there is one and the scores
 * are its logits as they are. See decoding/shortlist.h. */
bool source_read_summary(const struct source *source, size_t position, size_t top_count,
                         const struct workspace *workspace, struct prediction *prediction);

/* Whether a search that sums scores along a path should first make them log-probabilities, with
 * candidates_normalise. False for scores that are meant to be summed as they are. */
bool source_needs_normalising(const struct source *source);

/* Adds what `copies` sources of `model` hold when each has `output_count` tokens of output. */
void source_add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       enum lane_model model, size_t copies, size_t output_count,
                       struct decoder_demand *demand);
