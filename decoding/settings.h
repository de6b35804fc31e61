/* The settings of a decoding method. One table declares each once, and drives flags, job files,
 * rows, help and checks. All of those hand their values over as JSON.
 *
 * Every error is ERROR_BAD_SETTING and names the setting; callers add the file and line. A
 * `struct settings` that no one is changing may be read by many threads. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/tokens.h"

enum {
    SETTINGS_MAX_RULES = 32,
    SETTINGS_MAX_LOGPROBS = 100,
    SETTINGS_NO_LOGPROBS = -1,
};

enum truncation {
    TRUNCATE_ERROR,
    TRUNCATE_LEFT,
    TRUNCATE_RIGHT,
};

struct text_list {
    struct buffer *texts;
    size_t count;
};

/* Read the fields freely; change them only through settings_set and settings_apply. */
struct settings {
    uint64_t given; /* a bit for each row of the table */

    int64_t max_tokens;
    struct text_list stop;
    struct token_list stop_token_ids;
    bool ignore_eos;
    int truncate_prompt; /* enum truncation */
    int64_t n;
    int64_t seed;

    double temperature;
    int64_t top_k;
    double top_p;

    int64_t logprobs; /* how many alternatives, or SETTINGS_NO_LOGPROBS */
};

enum setting_group {
    SETTING_GROUP_LENGTH,
    SETTING_GROUP_FILTERS,
    SETTING_GROUP_RECORDS,
    SETTING_GROUP_COUNT,
};

struct setting_type;

/* A row of the table. */
struct setting {
    const char *name;        /* with underscores */
    const char *placeholder; /* stands for the value in help: "N"; NULL for a switch */
    const char *help;        /* one line, without the default */
    const char *fallback;    /* the default, as a flag would give it; NULL for off or empty */
    enum setting_group group;

    /* How the value is read and kept: see setting_type.h. */
    bool excludes_lowest;
    const struct setting_type *type;
    size_t offset;
    double lowest;
    double highest;
    const char *const *words;
};

/* The table, in the order of help; rows of one group are together. */
size_t setting_count(void);
const struct setting *setting_at(size_t index);
const char *setting_group_name(enum setting_group group);

/* NULL for an unknown name. */
const struct setting *setting_find(const char *name);

/* Whether its flag needs no value, and whether its flag may be repeated to make a list. */
bool setting_is_switch(const struct setting *setting);
bool setting_is_list(const struct setting *setting);

/* Checks a flag's text and stores it in `object` under the setting's name. A list gains an element;
 * any other value is replaced. `text` is NULL for a bare switch, and otherwise "true" or "false".
 */
bool setting_parse_flag(const struct setting *setting, const char *text, json_t *object,
                        struct error *error);

/* The defaults. Both of these fill an uninitialised struct, to be released with settings_free. */
void settings_init(struct settings *settings);
void settings_copy(struct settings *to, const struct settings *from);

/* Accepts a zeroed struct. */
void settings_free(struct settings *settings);

/* Replaces one value; on failure nothing changes. An unknown name's error suggests the nearest.
 * JSON null restores the default, and a list accepts a lone element. */
bool settings_set(struct settings *settings, const char *name, const json_t *value,
                  struct error *error);

/* Sets each member of a JSON object, stopping at the first that fails. */
bool settings_apply(struct settings *settings, const json_t *object, struct error *error);

/* Whether the named setting has been set, even to its default. */
bool settings_is_given(const struct settings *settings, const char *name);

/* New objects in table order, which settings_apply reads back: the settings that differ from their
 * defaults, and all of them. Equal settings give equal JSON. */
json_t *settings_changed_json(const struct settings *settings);
json_t *settings_resolved_json(const struct settings *settings);

/* Refuses combinations that cannot work, and any setting that the method would ignore. Call it
 * once all values are in; what follows takes only settings that passed. */
bool settings_check(const struct settings *settings, struct error *error);

/* Refuses token ids that the model does not have. */
bool settings_check_tokens(const struct settings *settings, size_t vocabulary_size,
                           struct error *error);

/* Fills `names` with the active rules, in the order applied, and returns their count. */
size_t settings_rule_names(const struct settings *settings, const char *names[SETTINGS_MAX_RULES]);

/* Whether the seed makes no difference. */
bool settings_are_deterministic(const struct settings *settings);

/* How many of the `n` samples one item yields: 1, or all for a search that ranks its results. */
size_t settings_samples_per_item(const struct settings *settings);
