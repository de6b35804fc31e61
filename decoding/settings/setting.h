/* How a setting is declared. Its flag, its key in job files and rows, its checks, its line of help,
 * and its entries in the man page and the reference all follow from the declaration.
 *
 * A setting's name, range and baseline are public, and must not change. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "decoding/settings/values.h"

/* In the order of help. A search accepts or refuses settings by their group. */
enum setting_group {
    SETTING_GROUP_LENGTH,
    SETTING_GROUP_FILTERS,
    SETTING_GROUP_FEEDBACK,
    SETTING_GROUP_PENALTIES,
    SETTING_GROUP_BEAMS,
    SETTING_GROUP_CONTRASTIVE_SEARCH,
    SETTING_GROUP_POWER_SAMPLING,
    SETTING_GROUP_WATERMARK,
    SETTING_GROUP_GUIDANCE,
    SETTING_GROUP_CONTRASTIVE_DECODING,
    SETTING_GROUP_SPECULATION,
    SETTING_GROUP_CONSTRAINTS,
    SETTING_GROUP_TOOLS,
    SETTING_GROUP_RECORDS,
    SETTING_GROUP_ADAPTER,
    SETTING_GROUP_COUNT,
};

struct setting_type;

/* What must be on for a setting to matter. It has one of the two tests, or both. */
struct setting_condition {
    const char *text;    /* as in "mirostat_tau has no effect without mirostat" */
    const char *changed; /* the name of a setting that must differ from its baseline */
    bool (*holds)(const struct settings *settings);
};

struct setting {
    const char *name;        /* with underscores */
    const char *placeholder; /* stands for the value in help: "N"; NULL for a switch */
    const char *help;        /* one line, without the default */
    const char *baseline;    /* as a flag would give it; NULL for off or empty */

    /* The baseline never changes, since results record their settings against it. Where a new job
     * has another default, this describes it for help. */
    const char *default_text;

    const struct setting_condition *needs; /* NULL when it needs no other setting */

    /* Its type, and the range or words that the type asks for: see types/type.h. */
    const struct setting_type *type;
    double lowest;
    double highest;
    const char *const *words;
    bool excludes_lowest;

    enum setting_group group; /* the table copies it from the section */
    size_t offset; /* of its field in `struct settings`; left out, it is kept in `values` */
};

/* Settings that are declared together. */
struct setting_section {
    const struct setting *rows;
    size_t count;
    enum setting_group group;

    /* Within a group, lower ranks are listed first. Stored JSON has its keys in the same order. */
    int rank;
};
