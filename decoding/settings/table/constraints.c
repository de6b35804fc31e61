/* The settings that say what form the text must have. */
#include "base/memory.h"
#include "decoding/settings/table/section.h"

static const struct setting rows[] = {
    {
        .name = "choice",
        .group = SETTING_GROUP_CONSTRAINTS,
        .placeholder = "TEXT",
        .help = "answer with one of these options, and record the probability of each",
        .type = &setting_type_texts,
        .offset = offsetof(struct settings, choice),
        .highest = SETTINGS_MAX_OPTIONS,
    },
    {
        .name = "regex",
        .group = SETTING_GROUP_CONSTRAINTS,
        .placeholder = "PATTERN",
        .help = "the whole text must match this regular expression",
        .type = &setting_type_text,
        .offset = offsetof(struct settings, regex),
        .highest = SETTINGS_MAX_CONSTRAINT_BYTES,
    },
    {
        .name = "json_schema",
        .group = SETTING_GROUP_CONSTRAINTS,
        .placeholder = "JSON|@FILE",
        .help = "the text must be JSON that is valid under this schema",
        .type = &setting_type_schema,
        .offset = offsetof(struct settings, json_schema),
        .highest = SETTINGS_MAX_CONSTRAINT_BYTES,
    },
    {
        .name = "grammar",
        .group = SETTING_GROUP_CONSTRAINTS,
        .placeholder = "GBNF|@FILE",
        .help = "the text must follow this grammar",
        .type = &setting_type_document,
        .offset = offsetof(struct settings, grammar),
        .highest = SETTINGS_MAX_CONSTRAINT_BYTES,
    },
};

const struct setting_section setting_section_constraints = {rows, ARRAY_LENGTH(rows)};
