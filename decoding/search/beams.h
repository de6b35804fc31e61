/* What the beam searches share: live beams over forked lanes, and pools of finished ones.
 *
 * In each step a search lists the options of every live beam, and then offers them to the beam's
 * group in an order of its own, until the group is full. beams_end_step moves the lanes over to
 * the new beams. Pools, scores and stopping follow transformers 5. */
#pragma once

#include "decoding/search/phrases.h"
#include "decoding/search/search.h"

struct beam {
    struct sequence sequence;
    double sum;    /* of its tokens' scores, after the rules */
    double score;  /* the sum with the length penalty, once finished */
    size_t source; /* which of the sources holds its tokens, or its parent's until the step ends */

    struct phrase_marks marks; /* set by constrained search alone */
};

/* What may follow a live beam in this step. */
struct beam_options {
    struct prediction prediction;
    struct alternative *best; /* best first, with their scores */
    size_t count;
    size_t offered;
};

/* Beams that compete with each other. Every array has room for `group_size`. */
struct beam_group {
    struct beam *live;
    struct beam_options *options; /* of each live beam */
    size_t live_count;

    struct beam *children; /* the next step's live beams */
    size_t child_count;
    size_t offer_count; /* in this step */
    double best_sum;    /* that a live beam may build on, for early_stopping to judge by */

    struct beam *pool; /* finished, best first */
    size_t pool_count;
};

struct beams {
    struct method *method;
    size_t width; /* num_beams */
    size_t group_size;
    size_t group_count;
    struct beam_group *groups;

    size_t offer_limit;  /* how many of a group's best options a step considers */
    size_t option_limit; /* and how many of one beam's */

    /* Whether an offer that stops counts towards `best_sum` too, as in transformers 4. */
    bool counts_stopped_offers;

    struct source *sources; /* [width]; those that no beam uses are closed */
    struct beam trial;

    /* Why the last beam that had no options had none; ERROR_NONE if that never happened. */
    struct error dead_end;

    const struct beam **ranking; /* [width], at the end: all the pools, best first */
    size_t ranked_count;
};

token_id beam_last_token(const struct beam *beam);

/* Starts each group from the prompt, which all read from the same lanes. */
void beams_init(struct beams *beams, struct method *method);
void beams_free(struct beams *beams);

/* Loads the scores after a live beam, before any rule; then applies the rules and lists the best.
 * A beam that is left no token gets no options. Either fails the whole item. */
bool beams_score(struct beams *beams, struct beam_group *group, size_t index,
                 struct workspace *workspace, struct candidates *set, struct error *error);
bool beams_list_options(struct beams *beams, struct beam_group *group, size_t index,
                        struct candidates *set, struct error *error);

/* Does both from the summary of the beam's row; false if the summary is not enough. */
bool beams_list_from_summary(struct beams *beams, struct beam_group *group, size_t index,
                             struct workspace *workspace);

/* A live beam with one more token. The next trial overwrites it. */
struct beam *beams_try(struct beams *beams, const struct beam_group *group, size_t index,
                       struct alternative option);

/* Gives the trial to a group that is not full. If it has stopped, it enters the pool, but only as
 * one of the step's first `group_size` offers. */
void beams_offer_trial(struct beams *beams, struct beam_group *group);

bool beams_is_full(const struct beams *beams, const struct beam_group *group);

/* Offers the options of all the group's beams by descending sum. */
void beams_offer_best(struct beams *beams, struct beam_group *group);

/* Makes the children the live beams, and asks for their scores. Fails with ERROR_NO_CANDIDATES if
 * the search is over and nothing has finished. */
enum decoder_state beams_end_step(struct beams *beams, struct error *error);

/* For the descriptor of a search whose state begins with its `struct beams`. */
bool beams_reads(const struct settings *settings, const struct setting *setting);
bool beams_check(const struct settings *settings, struct error *error);
void beams_add_demand(const struct decoder_request *request,
                      const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                      struct decoder_demand *demand);
size_t beams_output_count(const void *state);
struct decoder_output beams_output(const void *state, size_t index);

/* For a search whose state is just a `struct beams`. */
void *beams_create(struct method *method, struct error *error);
void beams_destroy(void *state);
