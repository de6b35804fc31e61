/* One item's speculative decoding: its drafter, its proposals and their acceptance rate. */
#pragma once

#include "decoding/draft/depth.h"
#include "decoding/draft/drafter.h"

struct speculation {
    const struct method *method;
    const struct drafter *drafter; /* NULL when the item has none: every draft is then empty */
    void *state;

    struct token_list proposals;
    struct acceptance acceptance;
    struct draft_counts counts;
};

void speculation_init(struct speculation *speculation, const struct method *method);
void speculation_free(struct speculation *speculation);

/* These fill `proposals` with draft tokens, leaving room for one token from the target. */
enum draft_state speculation_begin(struct speculation *speculation,
                                   const struct sequence *sequence);
enum draft_state speculation_resume(struct speculation *speculation, struct workspace *workspace);

/* Records how many of the proposals the target agreed with. */
void speculation_settle(struct speculation *speculation, size_t accepted);
