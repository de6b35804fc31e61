/* The settings of the rules that favour, penalise or ban particular tokens. */
#include "base/memory.h"
#include "decoding/settings/table/section.h"

static const struct setting rows[] = {
    {
        .name = "repetition_penalty",
        .group = SETTING_GROUP_PENALTIES,
        .placeholder = "R",
        .help = "make tokens of the prompt and output less likely; 1 is off",
        .fallback = "1",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, repetition_penalty),
        .excludes_lowest = true,
        .highest = 100,
    },
    {
        .name = "frequency_penalty",
        .group = SETTING_GROUP_PENALTIES,
        .placeholder = "F",
        .help = "subtract F from a token's score for each time it is in the output",
        .fallback = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, frequency_penalty),
        .lowest = -2,
        .highest = 2,
    },
    {
        .name = "presence_penalty",
        .group = SETTING_GROUP_PENALTIES,
        .placeholder = "S",
        .help = "subtract S from the score of each token that is in the output",
        .fallback = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, presence_penalty),
        .lowest = -2,
        .highest = 2,
    },
    {
        .name = "no_repeat_ngram_size",
        .group = SETTING_GROUP_PENALTIES,
        .placeholder = "N",
        .help = "never repeat N tokens in a row of the prompt or output; 0 is off",
        .fallback = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, no_repeat_ngram_size),
        .highest = 1024,
    },
    {
        .name = "logit_bias",
        .group = SETTING_GROUP_PENALTIES,
        .placeholder = "JSON",
        .help = "add to the scores of tokens, by id: {\"50256\": -100}",
        .type = &setting_type_biases,
        .offset = offsetof(struct settings, logit_bias),
        .lowest = -1000,
        .highest = 1000,
    },
    {
        .name = "bad_words",
        .group = SETTING_GROUP_PENALTIES,
        .placeholder = "TEXT",
        .help = "never generate this word or phrase",
        .type = &setting_type_texts,
        .offset = offsetof(struct settings, bad_words),
        .highest = 4096,
    },
};

const struct setting_section setting_section_penalties = {rows, ARRAY_LENGTH(rows)};
