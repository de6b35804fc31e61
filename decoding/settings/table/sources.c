/* The settings that bring in other lanes: guidance, an amateur, and drafters. */
#include "base/memory.h"
#include "decoding/settings/table/section.h"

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

static bool has_guidance(const struct settings *settings)
{
    return settings->guidance_scale != 1;
}

static const struct setting_condition with_guidance = {"a guidance_scale other than 1",
                                                       has_guidance};

static bool has_amateur(const struct settings *settings)
{
    return settings->amateur_model != NULL;
}

static const struct setting_condition with_amateur = {"amateur_model", has_amateur};

static bool has_scaled_form(const struct settings *settings)
{
    return has_amateur(settings) && settings->contrastive_form == CONTRASTIVE_SCALED;
}

static const struct setting_condition with_scaled_form = {
    "amateur_model and contrastive_form \"scaled\"", has_scaled_form};

static bool has_drafter(const struct settings *settings)
{
    return settings->draft_model != NULL || settings->draft_ngram > 0;
}

static const struct setting_condition with_drafter = {"draft_model or draft_ngram", has_drafter};

static const struct setting rows[] = {
    {
        .name = "guidance_scale",
        .group = SETTING_GROUP_GUIDANCE,
        .placeholder = "S",
        .help = "classifier-free guidance: follow the prompt S times as much; 1 is off",
        .fallback = "1",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, guidance_scale),
        .highest = 100,
    },
    {
        .name = "negative_prompt",
        .group = SETTING_GROUP_GUIDANCE,
        .placeholder = "TEXT",
        .help = "what guidance steers away from",
        .needs = &with_guidance,
        .type = &setting_type_text,
        .offset = offsetof(struct settings, negative_prompt),
        .highest = 1 << 20,
    },
    {
        .name = "amateur_model",
        .group = SETTING_GROUP_CONTRASTIVE_DECODING,
        .placeholder = "MODEL",
        .help = "contrastive decoding: avoid what this weaker model would say",
        .type = &setting_type_model,
        .offset = offsetof(struct settings, amateur_model),
    },
    {
        .name = "contrastive_alpha",
        .group = SETTING_GROUP_CONTRASTIVE_DECODING,
        .placeholder = "A",
        .help = "consider tokens at least A times as likely as the expert's best",
        .fallback = "0.1",
        .needs = &with_amateur,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, contrastive_alpha),
        .highest = 1,
    },
    {
        .name = "contrastive_beta",
        .group = SETTING_GROUP_CONTRASTIVE_DECODING,
        .placeholder = "B",
        .help = "the amateur's weight in the scaled form",
        .fallback = "0.5",
        .needs = &with_scaled_form,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, contrastive_beta),
        .highest = 100,
    },
    {
        .name = "contrastive_form",
        .group = SETTING_GROUP_CONTRASTIVE_DECODING,
        .placeholder = "FORM",
        .help = "how expert and amateur combine: scaled or ratio",
        .fallback = "scaled",
        .needs = &with_amateur,
        .type = &setting_type_word,
        .offset = offsetof(struct settings, contrastive_form),
        .words = form_words,
    },
    {
        .name = "amateur_temperature",
        .group = SETTING_GROUP_CONTRASTIVE_DECODING,
        .placeholder = "T",
        .help = "divide the amateur's logits by T",
        .fallback = "1",
        .needs = &with_amateur,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, amateur_temperature),
        .excludes_lowest = true,
        .highest = 1000,
    },
    {
        .name = "amateur_context",
        .group = SETTING_GROUP_CONTRASTIVE_DECODING,
        .placeholder = "WHAT",
        .help = "what the amateur reads: prompt or last_token",
        .fallback = "prompt",
        .needs = &with_amateur,
        .type = &setting_type_word,
        .offset = offsetof(struct settings, amateur_context),
        .words = context_words,
    },
    {
        .name = "draft_model",
        .group = SETTING_GROUP_SPECULATION,
        .placeholder = "MODEL",
        .help = "go faster by checking tokens that this smaller model proposes",
        .type = &setting_type_model,
        .offset = offsetof(struct settings, draft_model),
    },
    {
        .name = "draft_ngram",
        .group = SETTING_GROUP_SPECULATION,
        .placeholder = "N",
        .help = "go faster by proposing what followed an earlier match of up to N tokens",
        .fallback = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, draft_ngram),
        .highest = 64,
    },
    {
        .name = "draft_tokens",
        .group = SETTING_GROUP_SPECULATION,
        .placeholder = "N",
        .help = "propose N tokens at a time; without it the depth adapts",
        .needs = &with_drafter,
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, draft_tokens),
        .lowest = 1,
        .highest = SETTINGS_MAX_DRAFT_TOKENS,
    },
};

const struct setting_section setting_section_sources = {rows, ARRAY_LENGTH(rows)};
