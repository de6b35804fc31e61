/* The settings that bring in other lanes: guidance, an amateur, and drafters. */
#include "base/memory.h"
#include "decoding/settings/types/type.h"

static const char *const form_words[] = {
    [CONTRASTIVE_SCALED] = "scaled",
    [CONTRASTIVE_RATIO] = "ratio",
    NULL,
};

static const char *const context_words[] = {
    [AMATEUR_PROMPT] = "prompt",
    [AMATEUR_LAST_TOKEN] = "last_token",
    NULL,
};

static const struct setting_condition with_guidance = {.text = "a guidance_scale other than 1",
                                                       .changed = "guidance_scale"};
static const struct setting_condition with_amateur = {.text = "amateur_model",
                                                      .changed = "amateur_model"};

static bool has_scaled_form(const struct settings *settings)
{
    return settings->contrastive_form == CONTRASTIVE_SCALED;
}

static const struct setting_condition with_scaled_form = {
    .text = "amateur_model and contrastive_form \"scaled\"",
    .changed = "amateur_model",
    .holds = has_scaled_form,
};

static bool has_drafter(const struct settings *settings)
{
    return settings->draft_model != NULL || settings->draft_ngram > 0;
}

static const struct setting_condition with_drafter = {.text = "draft_model or draft_ngram",
                                                      .holds = has_drafter};

static const struct setting guidance_rows[] = {
    {
        .name = "guidance_scale",
        .placeholder = "S",
        .help = "classifier-free guidance: follow the prompt S times as much; 1 is off",
        .baseline = "1",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, guidance_scale),
        .highest = 100,
    },
    {
        .name = "negative_prompt",
        .placeholder = "TEXT",
        .help = "what guidance steers away from",
        .needs = &with_guidance,
        .type = &setting_type_text,
        .offset = offsetof(struct settings, negative_prompt),
        .highest = 1 << 20,
    },
};

const struct setting_section setting_section_guidance = {
    .group = SETTING_GROUP_GUIDANCE, .rows = guidance_rows, .count = ARRAY_LENGTH(guidance_rows)};

static const struct setting contrast_rows[] = {
    {
        .name = "amateur_model",
        .placeholder = "MODEL",
        .help = "contrastive decoding: avoid what this weaker model would say",
        .type = &setting_type_model,
        .offset = offsetof(struct settings, amateur_model),
    },
    {
        .name = "contrastive_alpha",
        .placeholder = "A",
        .help = "consider tokens at least A times as likely as the expert's best",
        .baseline = "0.1",
        .needs = &with_amateur,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, contrastive_alpha),
        .highest = 1,
    },
    {
        .name = "contrastive_beta",
        .placeholder = "B",
        .help = "the amateur's weight in the scaled form",
        .baseline = "0.5",
        .needs = &with_scaled_form,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, contrastive_beta),
        .highest = 100,
    },
    {
        .name = "contrastive_form",
        .placeholder = "FORM",
        .help = "how expert and amateur combine: scaled or ratio",
        .baseline = "scaled",
        .needs = &with_amateur,
        .type = &setting_type_word,
        .offset = offsetof(struct settings, contrastive_form),
        .words = form_words,
    },
    {
        .name = "amateur_temperature",
        .placeholder = "T",
        .help = "divide the amateur's logits by T",
        .baseline = "1",
        .needs = &with_amateur,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, amateur_temperature),
        .excludes_lowest = true,
        .highest = 1000,
    },
    {
        .name = "amateur_context",
        .placeholder = "WHAT",
        .help = "what the amateur reads: prompt or last_token",
        .baseline = "prompt",
        .needs = &with_amateur,
        .type = &setting_type_word,
        .offset = offsetof(struct settings, amateur_context),
        .words = context_words,
    },
};

const struct setting_section setting_section_contrast = {.group =
                                                             SETTING_GROUP_CONTRASTIVE_DECODING,
                                                         .rows = contrast_rows,
                                                         .count = ARRAY_LENGTH(contrast_rows)};

static const struct setting speculation_rows[] = {
    {
        .name = "draft_model",
        .placeholder = "MODEL",
        .help = "go faster by checking tokens that this smaller model proposes",
        .type = &setting_type_model,
        .offset = offsetof(struct settings, draft_model),
    },
    {
        .name = "draft_ngram",
        .placeholder = "N",
        .help = "go faster by proposing what followed an earlier match of up to N tokens",
        .baseline = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, draft_ngram),
        .highest = 64,
    },
    {
        .name = "draft_tokens",
        .placeholder = "N",
        .help = "propose N tokens at a time; without it the depth adapts",
        .needs = &with_drafter,
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, draft_tokens),
        .lowest = 1,
        .highest = SETTINGS_MAX_DRAFT_TOKENS,
    },
};

const struct setting_section setting_section_speculation = {.group = SETTING_GROUP_SPECULATION,
                                                            .rows = speculation_rows,
                                                            .count =
                                                                ARRAY_LENGTH(speculation_rows)};
