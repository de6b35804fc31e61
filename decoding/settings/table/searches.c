/* The settings of the searches that draw nothing at random. */
#include "base/memory.h"
#include "decoding/settings/table/section.h"

static bool has_beams(const struct settings *settings)
{
    return settings->num_beams > 1;
}

static const struct setting_condition with_beams = {"num_beams above 1", has_beams};

static bool has_groups(const struct settings *settings)
{
    return settings->num_beam_groups > 1;
}

static const struct setting_condition with_groups = {"num_beam_groups above 1", has_groups};

static const struct setting rows[] = {
    {
        .name = "num_beams",
        .group = SETTING_GROUP_BEAMS,
        .placeholder = "K",
        .help = "search with K beams instead of sampling",
        .fallback = "1",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, num_beams),
        .lowest = 1,
        .highest = SETTINGS_MAX_BEAMS,
    },
    {
        .name = "length_penalty",
        .group = SETTING_GROUP_BEAMS,
        .placeholder = "X",
        .help = "divide a beam's score by its length to the power X",
        .fallback = "1",
        .needs = &with_beams,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, length_penalty),
        .lowest = -10,
        .highest = 10,
    },
    {
        .name = "early_stopping",
        .group = SETTING_GROUP_BEAMS,
        .placeholder = "true|false|never",
        .help = "true: end once K beams finish; false: once none looks better; never: none can be",
        .fallback = "false",
        .needs = &with_beams,
        .type = &setting_type_early_stopping,
        .offset = offsetof(struct settings, early_stopping),
    },
    {
        .name = "num_beam_groups",
        .group = SETTING_GROUP_BEAMS,
        .placeholder = "G",
        .help = "split the beams into G groups that avoid each other",
        .fallback = "1",
        .needs = &with_beams,
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, num_beam_groups),
        .lowest = 1,
        .highest = SETTINGS_MAX_BEAMS,
    },
    {
        .name = "diversity_penalty",
        .group = SETTING_GROUP_BEAMS,
        .placeholder = "D",
        .help = "subtract D for each earlier group's beam that chose a token",
        .fallback = "0",
        .needs = &with_groups,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, diversity_penalty),
        .highest = 1000,
    },
    {
        .name = "force_words",
        .group = SETTING_GROUP_BEAMS,
        .placeholder = "TEXT",
        .help = "the output must hold this phrase, or one of a JSON list of phrases",
        .needs = &with_beams,
        .type = &setting_type_phrases,
        .offset = offsetof(struct settings, force_words),
        .highest = SETTINGS_MAX_PHRASES,
    },
    {
        .name = "penalty_alpha",
        .group = SETTING_GROUP_CONTRASTIVE_SEARCH,
        .placeholder = "A",
        .help = "contrastive search among the top_k tokens, weighing sameness by A",
        .fallback = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, penalty_alpha),
        .highest = 1,
    },
};

const struct setting_section setting_section_searches = {rows, ARRAY_LENGTH(rows)};
