/* Every setting, declared once. Its name, range and default are public and must last. */
#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/setting_type.h"

static const char *const group_names[SETTING_GROUP_COUNT] = {
    [SETTING_GROUP_LENGTH] = "length",
    [SETTING_GROUP_FILTERS] = "filters",
    [SETTING_GROUP_RECORDS] = "records",
};

static const char *const truncation_words[] = {
    [TRUNCATE_ERROR] = "error",
    [TRUNCATE_LEFT] = "left",
    [TRUNCATE_RIGHT] = "right",
    NULL,
};

static const struct setting table[] = {
    {
        .name = "max_tokens",
        .group = SETTING_GROUP_LENGTH,
        .placeholder = "N",
        .help = "the most tokens to generate",
        .fallback = "128",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, max_tokens),
        .lowest = 1,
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
    {
        .name = "temperature",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "T",
        .help = "divide the scores by T; 0 is greedy",
        .fallback = "1",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, temperature),
        .highest = 1000,
    },
    {
        .name = "top_k",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "K",
        .help = "keep the K likeliest tokens; 0 keeps all",
        .fallback = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, top_k),
        .highest = 1e9,
    },
    {
        .name = "top_p",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "P",
        .help = "keep the fewest likeliest tokens whose probability reaches P",
        .fallback = "1",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, top_p),
        .excludes_lowest = true,
        .highest = 1,
    },
    {
        .name = "logprobs",
        .group = SETTING_GROUP_RECORDS,
        .placeholder = "N",
        .help = "record each token's log-probability, and the N likeliest tokens",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, logprobs),
        .highest = SETTINGS_MAX_LOGPROBS,
    },
};

static_assert(ARRAY_LENGTH(table) <= 64, "`given` must have a bit for every setting");

size_t setting_count(void)
{
    return ARRAY_LENGTH(table);
}

const struct setting *setting_at(size_t index)
{
    assert(index < ARRAY_LENGTH(table));
    return &table[index];
}

const char *setting_group_name(enum setting_group group)
{
    return group_names[group];
}

const struct setting *setting_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(table); i++) {
        if (strcmp(table[i].name, name) == 0) {
            return &table[i];
        }
    }
    return NULL;
}

bool setting_is_switch(const struct setting *setting)
{
    return setting->type == &setting_type_switch;
}

bool setting_is_list(const struct setting *setting)
{
    return setting->type->is_list;
}
