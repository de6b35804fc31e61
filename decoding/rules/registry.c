#include "decoding/rules/registry.h"

#include <assert.h>

#include "base/memory.h"

/* The filters come last, and in the order of transformers. A row both declares a rule and lists
 * it, so that a new rule is named once. */
#define EACH_RULE(ROW)                                                                             \
    ROW(rule_regex)                                                                                \
    ROW(rule_json_schema)                                                                          \
    ROW(rule_grammar)                                                                              \
    ROW(rule_logit_bias)                                                                           \
    ROW(rule_bad_words)                                                                            \
    ROW(rule_min_tokens)                                                                           \
    ROW(rule_repetition_penalty)                                                                   \
    ROW(rule_frequency_penalty)                                                                    \
    ROW(rule_presence_penalty)                                                                     \
    ROW(rule_no_repeat_ngram_size)                                                                 \
    ROW(rule_dry)                                                                                  \
    ROW(rule_plausibility)                                                                         \
    ROW(rule_temperature)                                                                          \
    ROW(rule_top_n_sigma)                                                                          \
    ROW(rule_top_h)                                                                                \
    ROW(rule_top_k)                                                                                \
    ROW(rule_top_p)                                                                                \
    ROW(rule_min_p)                                                                                \
    ROW(rule_typical_p)                                                                            \
    ROW(rule_typical_band)                                                                         \
    ROW(rule_epsilon_cutoff)                                                                       \
    ROW(rule_eta_cutoff)                                                                           \
    ROW(rule_p_less)                                                                               \
    ROW(rule_xtc)                                                                                  \
    ROW(rule_mirostat)

#define DECLARE(name) extern const struct rule name;
#define LIST(name) &(name),

EACH_RULE(DECLARE)

static const struct rule *const registry[] = {EACH_RULE(LIST)};

static_assert(ARRAY_LENGTH(registry) + 4 <= SETTINGS_MAX_RULES, "a rule list must hold every rule");

size_t rule_registry_count(void)
{
    return ARRAY_LENGTH(registry);
}

const struct rule *rule_registry_at(size_t index)
{
    return registry[index];
}
