/* The first stage of every source: the model's own logits after the prompt. */
#include "decoding/source/stage.h"

static bool is_active(const struct settings *settings)
{
    (void)settings;
    return true;
}

static void write_prompt(const struct decoder_request *request, struct token_list *out)
{
    token_list_append(out, request->prompt, request->prompt_count);
}

static void apply(const struct settings *settings, const struct prediction *prediction,
                  struct candidates *set)
{
    (void)settings;
    candidates_load(set, set->workspace, prediction->logits, set->count, prediction->best);
    if (set->count < prediction->count) {
        candidates_refresh(set);
    }
}

const struct source_stage stage_plain = {
    .name = "prompt",
    .title = "model",
    .is_active = is_active,
    .model = LANE_TARGET,
    .write_prompt = write_prompt,
    .apply = apply,
};
