/* What a decoder is asked to do for one item, and what it may need for that. */
#pragma once

#include "base/hash.h"
#include "decoding/lane.h"
#include "decoding/settings/values.h"
#include "decoding/thinking_markers.h"
#include "grammar/vocabulary.h"

struct explanation;
struct matcher_pool;
struct tool_syntax;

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

    /* Needed where the settings hold calls. These matchers are of the marked vocabulary. */
    const struct tool_syntax *tool_syntax;
    const struct vocabulary *marked_vocabulary;
    struct matcher_pool *call_matchers;

    /* Only with max_tokens 0: the output to score. Without one, the prompt is what is scored. */
    bool has_continuation;
    const token_id *continuation;
    size_t continuation_count;

    /* The prompt ended with a space, which now goes before each option of a choice. */
    bool options_take_space;

    /* NULL if all of the output is the answer. */
    const struct thinking_markers *thinking;
    bool starts_thinking; /* the prompt has opened the thinking */
    bool has_constraint;  /* so that there must be an answer; the decoder sets it */
    bool holds_calls;     /* their grammar then has the markers that stand for `answer_open` */

    /* Optional: filled in before the search starts, in place of the prompt's log-probabilities. */
    struct explanation *explanation;

    /* In a job of format version 1, no stop string matches a special token, and constrained output
     * that is cut is a result like any other. */
    bool is_version_1;
};

/* The most that a decoder asks of its host at once, by model. */
struct decoder_demand {
    size_t lanes[LANE_MODEL_COUNT];
    size_t positions[LANE_MODEL_COUNT]; /* over all lanes, as if none were shared */
    size_t repeated[LANE_MODEL_COUNT];  /* of those, the second and later copies of a prompt */
    bool marks_lanes;                   /* see `struct lane` */
};
