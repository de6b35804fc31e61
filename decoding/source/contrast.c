/* Contrastive decoding. With e and a the log-probabilities of the expert and of the amateur, the
 * ratio form is z = e - a (Li et al., 2022), and the scaled form is z = (1 + β) × e - β × a
 * (O'Brien and Lewis, 2023). Their plausibility cut waits for the bans, in rules/plausibility.c. */
#include <string.h>

#include "decoding/source/blend.h"
#include "decoding/source/stage.h"

static bool is_active(const struct settings *settings)
{
    return settings->amateur_model != NULL;
}

static void write_prompt(const struct decoder_request *request, struct token_list *out)
{
    size_t count = request->settings->amateur_context == AMATEUR_PROMPT ? request->prompt_count : 1;
    token_list_append(out, request->prompt + request->prompt_count - count, count);
}

static bool is_ratio(const struct settings *settings)
{
    return settings->contrastive_form == CONTRASTIVE_RATIO;
}

static void apply(const struct settings *settings, const struct prediction *prediction,
                  struct candidates *set)
{
    struct blend blend = {
        .own_weight = is_ratio(settings) ? 1 : 1 + settings->contrastive_beta,
        .other_weight = is_ratio(settings) ? -1 : -settings->contrastive_beta,
        .other_temperature = settings->amateur_temperature,
    };
    candidates_normalise(set);
    memcpy(set->workspace->expert_logprobs, set->scores, set->padded * sizeof *set->scores);
    blend_apply(&blend, prediction, set);
}

const struct source_stage stage_contrast = {
    .name = "amateur's prompt",
    .title = "contrast",
    .is_active = is_active,
    .model = LANE_AMATEUR,
    .write_prompt = write_prompt,
    .apply = apply,
    .sums_as_is = is_ratio,
};
