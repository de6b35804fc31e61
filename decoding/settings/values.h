/* The value of every setting of one item. settings.h has the calls that fill it in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/tokens.h"
#include "grammar/tools/offer.h"

enum {
    SETTINGS_MAX_COUNT = 128,
    SETTINGS_MAX_RULE_VALUES = 32,
    SETTINGS_MAX_RULES = 32,
    SETTINGS_MAX_PLUGIN_VALUES = 8,
    SETTINGS_MAX_BEAMS = 64,
    SETTINGS_MAX_OPTIONS = 50000,
    SETTINGS_SHORT_CHOICE = 1024, /* a result names every option only of a list this short */
    SETTINGS_MAX_CONSTRAINT_BYTES = 256 * 1024,
    SETTINGS_MAX_PHRASES = 32, /* in force_words, and among the alternatives of each */
    SETTINGS_MAX_DRAFT_TOKENS = 16,
    SETTINGS_MAX_TOKENS = 1000000000, /* in effect, until the context ends */
    SETTINGS_MAX_LOGPROBS = 100,
    SETTINGS_NO_LOGPROBS = -1,
    SETTINGS_NO_BUDGET = -1,
};

/* As the value of `adapter`, these mean the same as no value. */
static inline bool settings_means_no_adapter(const char *name)
{
    return strcmp(name, "none") == 0 || strcmp(name, "off") == 0;
}

enum truncation {
    TRUNCATE_ERROR,
    TRUNCATE_LEFT,
    TRUNCATE_RIGHT,
};

enum reasoning_effort {
    EFFORT_AUTO,
    EFFORT_NONE,
    EFFORT_MINIMAL,
    EFFORT_LOW,
    EFFORT_MEDIUM,
    EFFORT_HIGH,
    EFFORT_XHIGH,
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

/* A setting's type says which member is used: see types/type.h. */
union setting_value {
    bool is_on;
    int64_t integer;
    double real;
    int word;
    struct buffer text;
    struct text_list texts;
    struct token_list tokens;
    struct phrase_groups phrases;
    struct bias_list biases;
};

/* A bit for each row of the table of settings. */
struct setting_bits {
    uint8_t bytes[SETTINGS_MAX_COUNT / 8];
};

static inline bool setting_bits_get(const struct setting_bits *bits, size_t index)
{
    return (bits->bytes[index / 8] >> (index % 8)) & 1;
}

static inline void setting_bits_put(struct setting_bits *bits, size_t index, bool is_set)
{
    uint8_t bit = (uint8_t)(1U << (index % 8));
    uint8_t *byte = &bits->bytes[index / 8];
    *byte = is_set ? *byte | bit : *byte & ~bit;
}

struct plugin;

/* Read the fields freely; change them only through settings_set and settings_apply. */
struct settings {
    struct setting_bits given;
    struct setting_bits changed; /* those that differ from their baseline */

    /* A setting that only its own rule reads is kept here. The fields below
     * are for settings that several modules read. */
    union setting_value values[SETTINGS_MAX_RULE_VALUES];

    struct plugin *plugin; /* the job's, or NULL; a reference is held */
    union setting_value plugin_values[SETTINGS_MAX_PLUGIN_VALUES];

    int64_t max_tokens; /* may be 0 */
    int64_t min_tokens;
    struct text_list stop;
    struct token_list stop_token_ids;
    bool include_stop_str_in_output;
    bool ignore_eos;
    bool skip_special_tokens;
    int truncate_prompt; /* enum truncation */
    int64_t n;
    int64_t seed;

    int64_t thinking_budget; /* or SETTINGS_NO_BUDGET */
    int reasoning_effort;    /* enum reasoning_effort */

    double temperature;
    int64_t top_k;
    struct word_list order; /* names of filters; empty for the usual order */

    int64_t num_beams;
    double length_penalty;
    int early_stopping; /* enum early_stopping */
    int64_t num_beam_groups;
    double diversity_penalty;
    struct phrase_groups force_words;

    double penalty_alpha;

    double power_alpha;
    int64_t power_steps;
    int64_t power_block;

    struct buffer watermark; /* the name of a key; empty when there is none */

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

    struct text_list choice;
    struct buffer json_schema; /* empty when there is none */

    struct buffer tools; /* a JSON list; empty when there are none */
    struct tool_choice tool_choice;
    bool parallel_tool_calls;

    int64_t logprobs; /* how many alternatives, or SETTINGS_NO_LOGPROBS */
    bool prompt_logprobs;
    int64_t prompt_top_logprobs;

    char *adapter; /* or NULL */
};
