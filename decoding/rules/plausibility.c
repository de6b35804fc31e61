/* The plausibility cut of contrastive decoding (Li et al., 2022): keep the tokens to which the
 * expert gives at least α times the probability of its best. That best is taken among the
 * survivors, so a ban on the expert's favourite cannot leave the cut with nothing. */
#include "base/exact.h"
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    /* A choice weighs whole options, and cuts none. */
    return settings->amateur_model != NULL && settings->contrastive_alpha > 0 &&
           settings->choice.count == 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct score_kernels *kernels = set->workspace->kernels;
    const float *expert = set->workspace->expert_logprobs;

    float best = kernels->largest_key(set->scores, expert, set->padded);
    float floor = best + (float)exact_log(context->settings->contrastive_alpha);
    kernels->drop_below(set->scores, expert, set->padded, floor);
}

const struct rule rule_plausibility = {
    .name = "contrastive_alpha",
    .kind = RULE_PENALTY,
    .is_active = is_active,
    .apply = apply,
};
