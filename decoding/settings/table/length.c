/* The settings that say how much to generate, and where to end. */
#include "base/memory.h"
#include "decoding/settings/table/section.h"

static const char *const truncation_words[] = {
    [TRUNCATE_ERROR] = "error",
    [TRUNCATE_LEFT] = "left",
    [TRUNCATE_RIGHT] = "right",
    NULL,
};

static const struct setting rows[] = {
    {
        .name = "max_tokens",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "N",
        .help = "the most tokens to generate; 0 only scores the prompt",
        .fallback = "128",
        .default_text = "to the end of a chat reply or constrained output, at most 8192; "
                        "otherwise 128",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, max_tokens),
        .highest = SETTINGS_MAX_TOKENS,
    },
    {
        .name = "min_tokens",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "N",
        .help = "generate N tokens before any stop counts",
        .fallback = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, min_tokens),
        .highest = 1e9,
    },
    {
        .name = "stop",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "TEXT",
        .help = "end before this text; \\n, \\t and \\\\ are escapes in a flag",
        .type = &setting_type_texts,
        .offset = offsetof(struct settings, stop),
        .highest = 64,
    },
    {
        .name = "stop_token_ids",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "ID",
        .help = "end at this token",
        .type = &setting_type_tokens,
        .offset = offsetof(struct settings, stop_token_ids),
        .highest = 1024,
    },
    {
        .name = "ignore_eos",
        .group = SETTING_GROUP_LENGTH,
        .help = "go on past the model's end-of-text token",
        .fallback = "false",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, ignore_eos),
    },
    {
        .name = "skip_special_tokens",
        .group = SETTING_GROUP_LENGTH,
        .help = "leave special tokens out of the text; =false spells them out",
        .fallback = "true",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, skip_special_tokens),
    },
    {
        .name = "truncate_prompt",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "HOW",
        .help = "for a prompt that is too long: error, or cut its left or right",
        .fallback = "error",
        .type = &setting_type_word,
        .offset = offsetof(struct settings, truncate_prompt),
        .words = truncation_words,
    },
    {
        .name = "n",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "N",
        .help = "results for each prompt",
        .fallback = "1",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, n),
        .lowest = 1,
        .highest = 1e9,
    },
    {
        .name = "seed",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "N",
        .help = "chooses the random draws",
        .fallback = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, seed),
        .highest = 0x1p63,
    },
};

const struct setting_section setting_section_length = {rows, ARRAY_LENGTH(rows)};
