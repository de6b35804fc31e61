/* How many tokens to draft when the settings leave that open. It affects only speed. */
#pragma once

#include <stddef.h>

#include "decoding/draft/drafter.h"

/* Recent proposals, with older ones counting less. Zero-initialise it. */
struct acceptance {
    double accepted;
    double checked;
};

/* Call once a draft, with how many of its proposals were right and whether one was then wrong. */
void acceptance_record(struct acceptance *record, size_t accepted, bool was_rejected);

/* The chance that the next proposal is right, given that those before it were. */
double acceptance_rate(const struct acceptance *record);

/* The deepest draft that the evidence justifies. It starts at one token, which is cheap. */
size_t acceptance_depth_limit(const struct acceptance *record);

struct depth_inputs {
    double acceptance_rate;
    struct draft_price price;
    size_t busy_lanes;       /* of all the items that share the target's passes */
    size_t remaining_tokens; /* at most */
    size_t limit;
};

/* The depth, from 0 to `limit`, that promises the most tokens a second if every item chose it. */
size_t depth_choose(const struct depth_inputs *inputs);
