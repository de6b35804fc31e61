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
    SETTINGS_MAX_COUNT = 64, /* `given` has a bit for each */
    SETTINGS_MAX_RULES = 32,
    SETTINGS_MAX_BEAMS = 64,
    SETTINGS_MAX_OPTIONS = 1024,
    SETTINGS_MAX_CONSTRAINT_BYTES = 256 * 1024,
    SETTINGS_MAX_PHRASES = 32, /* in force_words, and among the alternatives of each */
    SETTINGS_MAX_DRAFT_TOKENS = 16,
    SETTINGS_MAX_TOKENS = 1000000000, /* in effect, until the context ends */
    SETTINGS_MAX_LOGPROBS = 100,
    SETTINGS_NO_LOGPROBS = -1,
};

enum truncation {
    TRUNCATE_ERROR,
    TRUNCATE_LEFT,
    TRUNCATE_RIGHT,
};

/* Whether Mirostat measures a token's surprise before its cut or after it. */
enum mirostat_surprise {
    MIROSTAT_BEFORE,
    MIROSTAT_AFTER,
};

enum early_stopping {
    EARLY_STOPPING_FALSE,
    EARLY_STOPPING_TRUE,
    EARLY_STOPPING_NEVER,
};

enum contrastive_form {
    CONTRASTIVE_SCALED,
    CONTRASTIVE_RATIO,
};

enum amateur_context {
    AMATEUR_PROMPT,
    AMATEUR_LAST_TOKEN,
};

struct text_list {
    struct buffer *texts;
    size_t count;
};

/* Each group holds one phrase or more, and any of them will do. */
struct phrase_groups {
    struct text_list *groups;
    size_t count;
};

/* Distinct words, which live as long as the program. */
struct word_list {
    const char *words[SETTINGS_MAX_RULES];
    size_t count;
};

struct token_bias {
    token_id id;
    double bias;
};

/* By rising id, each once. */
struct bias_list {
    struct token_bias *biases;
    size_t count;
};

/* Read the fields freely; change them only through settings_set and settings_apply. */
struct settings {
    uint64_t given; /* a bit for each row of the table */

    int64_t max_tokens; /* may be 0 */
    int64_t min_tokens;
    struct text_list stop;
    struct token_list stop_token_ids;
    bool ignore_eos;
    bool skip_special_tokens;
    int truncate_prompt; /* enum truncation */
    int64_t n;
    int64_t seed;

    double temperature;
    int64_t top_k;
    double top_p;
    double min_p;
    double typical_p;
    double typical_band;
    double epsilon_cutoff;
    double eta_cutoff;
    struct word_list order; /* names of filters; empty for the usual order */

    int64_t mirostat; /* its version, or 0 */
    double mirostat_tau;
    double mirostat_eta;
    int mirostat_surprise; /* enum mirostat_surprise */

    double repetition_penalty;
    double frequency_penalty;
    double presence_penalty;
    int64_t no_repeat_ngram_size;
    struct bias_list logit_bias;
    struct text_list bad_words;

    int64_t num_beams;
    double length_penalty;
    int early_stopping; /* enum early_stopping */
    int64_t num_beam_groups;
    double diversity_penalty;
    struct phrase_groups force_words;

    double penalty_alpha;

    double guidance_scale;
    struct buffer negative_prompt; /* empty when there is none */

    char *amateur_model; /* or NULL */
    double contrastive_alpha;
    double contrastive_beta;
    int contrastive_form; /* enum contrastive_form */
    double amateur_temperature;
    int amateur_context; /* enum amateur_context */

    char *draft_model; /* or NULL */
    int64_t draft_ngram;
    int64_t draft_tokens; /* -1 lets the depth adapt */

    /* At most one of these is not empty. */
    struct text_list choice;
    struct buffer regex;
    struct buffer json_schema; /* JSON without spaces, its keys in the order given */
    struct buffer grammar;

    int64_t logprobs; /* how many alternatives, or SETTINGS_NO_LOGPROBS */
    bool prompt_logprobs;
};

enum setting_group {
    SETTING_GROUP_LENGTH,
    SETTING_GROUP_FILTERS,
    SETTING_GROUP_FEEDBACK,
    SETTING_GROUP_PENALTIES,
    SETTING_GROUP_BEAMS,
    SETTING_GROUP_CONTRASTIVE_SEARCH,
    SETTING_GROUP_GUIDANCE,
    SETTING_GROUP_CONTRASTIVE_DECODING,
    SETTING_GROUP_SPECULATION,
    SETTING_GROUP_CONSTRAINTS,
    SETTING_GROUP_RECORDS,
    SETTING_GROUP_COUNT,
};

struct setting_type;

/* What must be on for a setting to matter. */
struct setting_condition {
    const char *text; /* as in "mirostat_tau has no effect without mirostat" */
    bool (*holds)(const struct settings *settings);
};

/* A row of the table. */
struct setting {
    const char *name;        /* with underscores */
    const char *placeholder; /* stands for the value in help: "N"; NULL for a switch */
    const char *help;        /* one line, without the default */
    const char *fallback;    /* the baseline, as a flag would give it; NULL for off or empty */

    /* The baseline never changes, since results record their settings against it. Where a new job
     * has another default, this describes it for help. */
    const char *default_text;

    const struct setting_condition *needs; /* NULL when it needs no other setting */
    enum setting_group group;

    /* How the value is read and kept: see setting_types/type.h. */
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

/* For an unknown name these give setting_count(), and NULL. */
size_t setting_index(const char *name);
const struct setting *setting_find(const char *name);

/* What help gives as the default; NULL for off or empty. */
const char *setting_default_text(const struct setting *setting);

/* Whether its flag needs no value, and whether its flag may be repeated to make a list. */
bool setting_is_switch(const struct setting *setting);
bool setting_is_list(const struct setting *setting);

/* Whether the value is `@FILE`, for a setting that may be given so. Nothing here reads the file:
 * setting_parse_flag passes such a value on, and settings_set refuses it. */
bool setting_names_file(const struct setting *setting, const json_t *value);

bool setting_is_integer(const struct setting *setting);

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

/* Whether that row of the table was given a value, even its default. False past the table's end. */
bool settings_is_given(const struct settings *settings, size_t index);

/* Sets each member of a JSON object, stopping at the first that fails. */
bool settings_apply(struct settings *settings, const json_t *object, struct error *error);

/* New objects in table order, which settings_apply reads back: the settings that differ from their
 * defaults, and all of them. Equal settings give equal JSON. */
json_t *settings_changed_json(const struct settings *settings);
json_t *settings_resolved_json(const struct settings *settings);

/* Refuses combinations that cannot work, and any setting that the method would ignore. Call it
 * once all values are in; what follows takes only settings that passed. */
bool settings_check(const struct settings *settings, struct error *error);

/* Refuses settings that choose two searches. settings_check does too, but may blame a setting of
 * one of them, such as top_k. Call this first, except for a row of a job of format version 1, whose
 * digest covers that message. */
bool settings_check_one_search(const struct settings *settings, struct error *error);

/* Refuses token ids that the model does not have. */
bool settings_check_tokens(const struct settings *settings, size_t vocabulary_size,
                           struct error *error);

/* Fills `names` with the active rules, in the order applied, and returns their count. */
size_t settings_rule_names(const struct settings *settings, const char *names[SETTINGS_MAX_RULES]);

/* How many of choice, regex, json_schema and grammar are set. */
size_t settings_constraint_count(const struct settings *settings);

/* Whether the filters that are set act as rules. Those beside a deterministic search do not. */
bool settings_use_filters(const struct settings *settings);

/* Whether the seed makes no difference. */
bool settings_are_deterministic(const struct settings *settings);

/* How many of the `n` samples one item yields: 1, or all for a search that ranks its results. */
size_t settings_samples_per_item(const struct settings *settings);
