/* The settings that say how much to generate, where to end, and what to record. */
#include "base/memory.h"
#include "decoding/settings/types/type.h"

static const char *const truncation_words[] = {
    [TRUNCATE_ERROR] = "error",
    [TRUNCATE_LEFT] = "left",
    [TRUNCATE_RIGHT] = "right",
    NULL,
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
};

const struct setting_section setting_section_length = {
    .group = SETTING_GROUP_LENGTH, .rows = length_rows, .count = ARRAY_LENGTH(length_rows)};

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
};

const struct setting_section setting_section_records = {
    .group = SETTING_GROUP_RECORDS, .rows = records_rows, .count = ARRAY_LENGTH(records_rows)};
