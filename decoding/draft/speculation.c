#include "decoding/draft/speculation.h"

#include "base/bounds.h"

void speculation_init(struct speculation *speculation, const struct method *method)
{
    const struct drafter *drafter = drafter_for(method->request.settings);
    *speculation = (struct speculation){.method = method, .drafter = drafter};
    if (drafter == NULL) {
        return;
    }

    speculation->counts.drafter = drafter->name;
    token_list_reserve(&speculation->proposals, SETTINGS_MAX_DRAFT_TOKENS);
    if (drafter->create != NULL) {
        speculation->state = drafter->create(method);
    }
}

void speculation_free(struct speculation *speculation)
{
    if (speculation->state != NULL) {
        speculation->drafter->destroy(speculation->state);
    }
    token_list_free(&speculation->proposals);
}

static size_t choose_depth(const struct speculation *speculation, const struct sequence *sequence)
{
    const struct method *method = speculation->method;
    size_t remaining = method->plan.token_limit - sequence->count;
    if (method->request.settings->draft_tokens > 0) {
        return size_min((size_t)method->request.settings->draft_tokens, remaining - 1);
    }

    struct depth_inputs inputs = {
        .acceptance_rate = acceptance_rate(&speculation->acceptance),
        .busy_lanes = size_max(method->host->busy_lanes, method->source.lane_count),
        .remaining_tokens = remaining,
        .limit = size_min(SETTINGS_MAX_DRAFT_TOKENS, remaining - 1),
    };
    if (speculation->drafter->price != NULL) {
        inputs.price = speculation->drafter->price(speculation->state, sequence);
        inputs.limit = size_min(inputs.limit, acceptance_depth_limit(&speculation->acceptance));
    }
    return depth_choose(&inputs);
}

enum draft_state speculation_begin(struct speculation *speculation, const struct sequence *sequence)
{
    speculation->proposals.count = 0;
    size_t depth = speculation->drafter != NULL ? choose_depth(speculation, sequence) : 0;
    depth = size_min(depth, source_most_wanted(&speculation->method->source, sequence->count) - 1);
    if (depth == 0) {
        return DRAFT_COMPLETE;
    }

    drafter_propose_forced(speculation->method, sequence, depth, &speculation->proposals);
    if (speculation->proposals.count > 0 || speculation->drafter->begin == NULL) {
        return DRAFT_COMPLETE;
    }
    return speculation->drafter->begin(speculation->state, sequence, depth,
                                       &speculation->proposals);
}

enum draft_state speculation_resume(struct speculation *speculation, struct workspace *workspace)
{
    return speculation->drafter->resume(speculation->state, workspace, &speculation->proposals);
}

void speculation_settle(struct speculation *speculation, size_t accepted)
{
    size_t drafted = speculation->proposals.count;
    if (drafted > 0) {
        speculation->counts.drafted += drafted;
        speculation->counts.accepted += accepted;
        acceptance_record(&speculation->acceptance, accepted, accepted < drafted);
    }
}
