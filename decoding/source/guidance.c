/* Classifier-free guidance (Sanchez et al., 2023): z = u + s × (c - u), where c and u are the
 * log-probabilities after the prompt and after the negative prompt. */
#include "decoding/source/blend.h"
#include "decoding/source/stage.h"

static bool is_active(const struct settings *settings)
{
    return settings->guidance_scale != 1;
}

static void write_prompt(const struct decoder_request *request, struct token_list *out)
{
    if (request->negative_prompt_count > 0) {
        token_list_append(out, request->negative_prompt, request->negative_prompt_count);
    } else {
        token_list_push(out, request->prompt[request->prompt_count - 1]);
    }
}

static void apply(const struct settings *settings, const struct prediction *prediction,
                  struct candidates *set)
{
    struct blend blend = {
        .own_weight = settings->guidance_scale,
        .other_weight = 1 - settings->guidance_scale,
        .other_temperature = 1,
    };
    candidates_normalise(set);
    blend_apply(&blend, prediction, set);
}

const struct source_stage stage_guidance = {
    .name = "negative prompt",
    .title = "guidance",
    .is_active = is_active,
    .model = LANE_TARGET,
    .write_prompt = write_prompt,
    .apply = apply,
};
