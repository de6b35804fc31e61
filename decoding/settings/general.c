#include "decoding/settings/general.h"

#include "base/memory.h"
#include "decoding/settings/types/type.h"

static const char *const truncation_words[] = {
    [TRUNCATE_ERROR] = "error",
    [TRUNCATE_LEFT] = "left",
    [TRUNCATE_RIGHT] = "right",
    NULL,
};

static const char *const effort_words[] = {
    [EFFORT_AUTO] = "auto",       [EFFORT_NONE] = "none",
    [EFFORT_MINIMAL] = "minimal", [EFFORT_LOW] = "low",
    [EFFORT_MEDIUM] = "medium",   [EFFORT_HIGH] = "high",
    [EFFORT_XHIGH] = "xhigh",     NULL,
};

static const struct setting length_rows[] = {
    {
        .name = "max_tokens",
        .placeholder = "N",
        .help = "the most tokens to generate; 0 only scores the prompt",
        .baseline = "128",
        .default_text = "to the end of a chat reply or constrained output, at most 8192; "
                        "otherwise 128",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, max_tokens),
        .highest = SETTINGS_MAX_TOKENS,
    },
    {
        .name = "min_tokens",
        .placeholder = "N",
        .help = "generate N tokens before any stop counts",
        .baseline = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, min_tokens),
        .highest = 1e9,
    },
    {
        .name = "stop",
        .placeholder = "TEXT",
        .help = "end before this text; \\n, \\t and \\\\ are escapes in a flag",
        .type = &setting_type_texts,
        .offset = offsetof(struct settings, stop),
        .highest = 64,
    },
    {
        .name = "stop_token_ids",
        .placeholder = "ID",
        .help = "end at this token",
        .type = &setting_type_tokens,
        .offset = offsetof(struct settings, stop_token_ids),
        .highest = 1024,
    },
    {
        .name = "include_stop_str_in_output",
        .help = "keep the stop string or stop token at the end of the text",
        .baseline = "false",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, include_stop_str_in_output),
    },
    {
        .name = "ignore_eos",
        .help = "go on past the model's end-of-text token",
        .baseline = "false",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, ignore_eos),
    },
    {
        .name = "skip_special_tokens",
        .help = "leave special tokens out of the text; =false spells them out",
        .baseline = "true",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, skip_special_tokens),
    },
    {
        .name = "truncate_prompt",
        .placeholder = "HOW",
        .help = "for a prompt that is too long: error, or cut its left or right",
        .baseline = "error",
        .type = &setting_type_word,
        .offset = offsetof(struct settings, truncate_prompt),
        .words = truncation_words,
    },
    {
        .name = "n",
        .placeholder = "N",
        .help = "results for each prompt",
        .baseline = "1",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, n),
        .lowest = 1,
        .highest = 1e9,
    },
    {
        .name = "seed",
        .placeholder = "N",
        .help = "chooses the random draws",
        .baseline = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, seed),
        .highest = 0x1p63,
    },
    {
        .name = "thinking_budget",
        .placeholder = "N",
        .help = "close a reasoning model's thinking after N tokens",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, thinking_budget),
        .highest = SETTINGS_MAX_TOKENS,
    },
    {
        .name = "reasoning_effort",
        .placeholder = "LEVEL",
        .help = "how hard to think: none, minimal, low, medium, high or xhigh",
        .baseline = "auto",
        .type = &setting_type_word,
        .offset = offsetof(struct settings, reasoning_effort),
        .words = effort_words,
    },
};

static const struct setting_condition with_prompt_logprobs = {.text = "prompt_logprobs",
                                                              .changed = "prompt_logprobs"};

static const struct setting records_rows[] = {
    {
        .name = "logprobs",
        .placeholder = "N",
        .help = "record each token's log-probability, and the N likeliest tokens",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, logprobs),
        .highest = SETTINGS_MAX_LOGPROBS,
    },
    {
        .name = "prompt_logprobs",
        .help = "record the log-probability of each token of the prompt",
        .baseline = "false",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, prompt_logprobs),
    },
    {
        .name = "prompt_top_logprobs",
        .placeholder = "N",
        .help = "also record the N likeliest tokens at each place of the prompt",
        .baseline = "0",
        .needs = &with_prompt_logprobs,
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, prompt_top_logprobs),
        .highest = SETTINGS_MAX_LOGPROBS,
    },
};

static const struct setting_condition with_beams = {.text = "num_beams above 1",
                                                    .changed = "num_beams"};
static const struct setting_condition with_groups = {.text = "num_beam_groups above 1",
                                                     .changed = "num_beam_groups"};

static const struct setting beams_rows[] = {
    {
        .name = "num_beams",
        .placeholder = "K",
        .help = "search with K beams instead of sampling",
        .baseline = "1",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, num_beams),
        .lowest = 1,
        .highest = SETTINGS_MAX_BEAMS,
    },
    {
        .name = "length_penalty",
        .placeholder = "X",
        .help = "divide a beam's score by its length to the power X",
        .baseline = "1",
        .needs = &with_beams,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, length_penalty),
        .lowest = -10,
        .highest = 10,
    },
    {
        .name = "early_stopping",
        .placeholder = "true|false|never",
        .help = "true: end once K beams finish; false: once none looks better; never: none can be",
        .baseline = "false",
        .needs = &with_beams,
        .type = &setting_type_early_stopping,
        .offset = offsetof(struct settings, early_stopping),
    },
    {
        .name = "num_beam_groups",
        .placeholder = "G",
        .help = "split the beams into G groups that avoid each other",
        .baseline = "1",
        .needs = &with_beams,
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, num_beam_groups),
        .lowest = 1,
        .highest = SETTINGS_MAX_BEAMS,
    },
    {
        .name = "diversity_penalty",
        .placeholder = "D",
        .help = "subtract D for each earlier group's beam that chose a token",
        .baseline = "0",
        .needs = &with_groups,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, diversity_penalty),
        .highest = 1000,
    },
    {
        .name = "force_words",
        .placeholder = "TEXT",
        .help = "the output must hold this phrase, or one of a JSON list of phrases",
        .needs = &with_beams,
        .type = &setting_type_phrases,
        .offset = offsetof(struct settings, force_words),
        .highest = SETTINGS_MAX_PHRASES,
    },
};

static const struct setting contrastive_search_rows[] = {
    {
        .name = "penalty_alpha",
        .placeholder = "A",
        .help = "contrastive search among the top_k tokens, weighing sameness by A",
        .baseline = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, penalty_alpha),
        .highest = 1,
    },
};

static const struct setting_condition with_power = {.text = "power_alpha",
                                                    .changed = "power_alpha"};

static const struct setting power_rows[] = {
    {
        .name = "power_alpha",
        .placeholder = "A",
        .help = "sample whole texts by their probability to the power A, from 1; 0 is off",
        .baseline = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, power_alpha),
        .highest = 100,
    },
    {
        .name = "power_steps",
        .placeholder = "N",
        .help = "how often power sampling tries to redraw the text after each block",
        .baseline = "10",
        .needs = &with_power,
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, power_steps),
        .lowest = 1,
        .highest = 1000,
    },
    {
        .name = "power_block",
        .placeholder = "N",
        .help = "the tokens in a block of power sampling",
        .baseline = "192",
        .needs = &with_power,
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, power_block),
        .lowest = 1,
        .highest = SETTINGS_MAX_TOKENS,
    },
};

static const struct setting watermark_rows[] = {
    {
        .name = "watermark",
        .placeholder = "NAME",
        .help = "mark the text with the key of this name, which sheaf watermark-key makes",
        .type = &setting_type_text,
        .offset = offsetof(struct settings, watermark),
        .highest = 256,
    },
};

static const struct setting choice_rows[] = {
    {
        .name = "choice",
        .placeholder = "TEXT",
        .help = "answer with one of these options, and record their probabilities",
        .type = &setting_type_texts,
        .offset = offsetof(struct settings, choice),
        .highest = SETTINGS_MAX_OPTIONS,
    },
};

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

static const struct setting tools_rows[] = {
    {
        .name = "tools",
        .placeholder = "JSON|@FILE",
        .help = "the functions that the model may call, listed as for OpenAI's API",
        .type = &setting_type_tools,
        .offset = offsetof(struct settings, tools),
        .highest = SETTINGS_MAX_CONSTRAINT_BYTES,
    },
    {
        .name = "tool_choice",
        .placeholder = "WHICH",
        .help = "auto, none, required, or the name of the one tool to call",
        .baseline = "auto",
        .type = &setting_type_tool_choice,
        .offset = offsetof(struct settings, tool_choice),
    },
    {
        .name = "parallel_tool_calls",
        .help = "let a reply make several calls; =false allows one",
        .baseline = "true",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, parallel_tool_calls),
    },
};

static const struct setting adapter_rows[] = {
    {
        .name = "adapter",
        .placeholder = "ADAPTER",
        .help = "apply this LoRA adapter to the model: a PEFT folder, a hub name, or none",
        .type = &setting_type_adapter,
        .offset = offsetof(struct settings, adapter),
    },
};

const struct setting_section general_sections[] = {
    {.group = SETTING_GROUP_LENGTH, .rows = length_rows, .count = ARRAY_LENGTH(length_rows)},
    {.group = SETTING_GROUP_RECORDS, .rows = records_rows, .count = ARRAY_LENGTH(records_rows)},
    {.group = SETTING_GROUP_BEAMS, .rows = beams_rows, .count = ARRAY_LENGTH(beams_rows)},
    {.group = SETTING_GROUP_CONTRASTIVE_SEARCH,
     .rows = contrastive_search_rows,
     .count = ARRAY_LENGTH(contrastive_search_rows)},
    {.group = SETTING_GROUP_POWER_SAMPLING, .rows = power_rows, .count = ARRAY_LENGTH(power_rows)},
    {.group = SETTING_GROUP_WATERMARK,
     .rows = watermark_rows,
     .count = ARRAY_LENGTH(watermark_rows)},
    {.group = SETTING_GROUP_CONSTRAINTS,
     .rows = choice_rows,
     .count = ARRAY_LENGTH(choice_rows),
     .rank = -1},
    {.group = SETTING_GROUP_GUIDANCE, .rows = guidance_rows, .count = ARRAY_LENGTH(guidance_rows)},
    {.group = SETTING_GROUP_CONTRASTIVE_DECODING,
     .rows = contrast_rows,
     .count = ARRAY_LENGTH(contrast_rows)},
    {.group = SETTING_GROUP_SPECULATION,
     .rows = speculation_rows,
     .count = ARRAY_LENGTH(speculation_rows)},
    {.group = SETTING_GROUP_TOOLS, .rows = tools_rows, .count = ARRAY_LENGTH(tools_rows)},
    {.group = SETTING_GROUP_ADAPTER, .rows = adapter_rows, .count = ARRAY_LENGTH(adapter_rows)},
    {0},
};
