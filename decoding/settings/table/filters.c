/* The settings of the rules that shape the law which is sampled. */
#include "base/memory.h"
#include "decoding/settings/table/section.h"

static const char *const filter_words[] = {
    "temperature",  "top_k",          "top_p",      "min_p",    "typical_p",
    "typical_band", "epsilon_cutoff", "eta_cutoff", "mirostat", NULL,
};

static const char *const surprise_words[] = {
    [MIROSTAT_BEFORE] = "before",
    [MIROSTAT_AFTER] = "after",
    NULL,
};

static bool has_mirostat(const struct settings *settings)
{
    return settings->mirostat != 0;
}

static const struct setting_condition with_mirostat = {"mirostat", has_mirostat};

static const struct setting rows[] = {
    {
        .name = "temperature",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "T",
        .help = "divide the scores by T; 0 is greedy",
        .fallback = "1",
        .default_text = "the model's own, or else 1; 0 with choice",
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
        .name = "min_p",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "P",
        .help = "keep tokens at least P times as likely as the likeliest",
        .fallback = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, min_p),
        .highest = 1,
    },
    {
        .name = "typical_p",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "P",
        .help = "keep the fewest most typical tokens whose probability reaches P",
        .fallback = "1",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, typical_p),
        .excludes_lowest = true,
        .highest = 1,
    },
    {
        .name = "typical_band",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "NATS",
        .help = "keep tokens whose surprise is within NATS of the entropy; 0 keeps all",
        .fallback = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, typical_band),
        .highest = 1000,
    },
    {
        .name = "epsilon_cutoff",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "P",
        .help = "keep tokens whose probability is at least P",
        .fallback = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, epsilon_cutoff),
        .highest = 1,
    },
    {
        .name = "eta_cutoff",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "P",
        .help = "like epsilon_cutoff, with a floor that falls as the entropy rises",
        .fallback = "0",
        .type = &setting_type_real,
        .offset = offsetof(struct settings, eta_cutoff),
        .highest = 1,
    },
    {
        .name = "order",
        .group = SETTING_GROUP_FILTERS,
        .placeholder = "FILTER",
        .help = "apply the filters in this order; it must name all that are on",
        .type = &setting_type_words,
        .offset = offsetof(struct settings, order),
        .words = filter_words,
    },
    {
        .name = "mirostat",
        .group = SETTING_GROUP_FEEDBACK,
        .placeholder = "VERSION",
        .help = "hold the surprise near a target with Mirostat 1 or 2; 0 is off",
        .fallback = "0",
        .type = &setting_type_integer,
        .offset = offsetof(struct settings, mirostat),
        .highest = 2,
    },
    {
        .name = "mirostat_tau",
        .group = SETTING_GROUP_FEEDBACK,
        .placeholder = "BITS",
        .help = "Mirostat's target surprise",
        .fallback = "5",
        .needs = &with_mirostat,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, mirostat_tau),
        .excludes_lowest = true,
        .highest = 100,
    },
    {
        .name = "mirostat_eta",
        .group = SETTING_GROUP_FEEDBACK,
        .placeholder = "RATE",
        .help = "Mirostat's learning rate",
        .fallback = "0.1",
        .needs = &with_mirostat,
        .type = &setting_type_real,
        .offset = offsetof(struct settings, mirostat_eta),
        .highest = 10,
    },
    {
        .name = "mirostat_surprise",
        .group = SETTING_GROUP_FEEDBACK,
        .placeholder = "WHEN",
        .help = "measure surprise before Mirostat's cut, as its paper does, or after, as llama.cpp",
        .fallback = "after",
        .default_text = "before",
        .needs = &with_mirostat,
        .type = &setting_type_word,
        .offset = offsetof(struct settings, mirostat_surprise),
        .words = surprise_words,
    },
};

const struct setting_section setting_section_filters = {rows, ARRAY_LENGTH(rows)};
