/* The settings that say what to record besides the text. */
#include "base/memory.h"
#include "decoding/settings/table/section.h"

static const struct setting rows[] = {
    {
        .name = "logprobs",
        .group = SETTING_GROUP_RECORDS,
        .placeholder = "N",
        .help = "record each token's log-probability, and the N likeliest tokens",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, logprobs),
        .highest = SETTINGS_MAX_LOGPROBS,
    },
    {
        .name = "prompt_logprobs",
        .group = SETTING_GROUP_RECORDS,
        .help = "record the log-probability of each token of the prompt",
        .fallback = "false",
        .type = &setting_type_switch,
        .offset = offsetof(struct settings, prompt_logprobs),
    },
};

const struct setting_section setting_section_records = {rows, ARRAY_LENGTH(rows)};
