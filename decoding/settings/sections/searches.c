/* The settings of the searches other than sampling. */
#include "base/memory.h"
#include "decoding/settings/types/type.h"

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

const struct setting_section setting_section_beams = {
    .group = SETTING_GROUP_BEAMS, .rows = beams_rows, .count = ARRAY_LENGTH(beams_rows)};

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

const struct setting_section setting_section_contrastive_search = {
    .group = SETTING_GROUP_CONTRASTIVE_SEARCH,
    .rows = contrastive_search_rows,
    .count = ARRAY_LENGTH(contrastive_search_rows)};

static const struct setting choice_rows[] = {
    {
        .name = "choice",
        .placeholder = "TEXT",
        .help = "answer with one of these options, and record the probability of each",
        .type = &setting_type_texts,
        .offset = offsetof(struct settings, choice),
        .highest = SETTINGS_MAX_OPTIONS,
    },
};

const struct setting_section setting_section_choice = {.group = SETTING_GROUP_CONSTRAINTS,
                                                       .rows = choice_rows,
                                                       .count = ARRAY_LENGTH(choice_rows),
                                                       .rank = -1};
