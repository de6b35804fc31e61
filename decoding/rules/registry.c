#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/rules/rule.h"

/* In the usual order. The filters come last, and in the order of transformers. */
static const struct rule *const registry[] = {
    &rule_regex,
    &rule_json_schema,
    &rule_grammar,
    &rule_logit_bias,
    &rule_bad_words,
    &rule_min_tokens,
    &rule_repetition_penalty,
    &rule_frequency_penalty,
    &rule_presence_penalty,
    &rule_no_repeat_ngram_size,
    &rule_plausibility,
    &rule_temperature,
    &rule_top_k,
    &rule_top_p,
    &rule_min_p,
    &rule_typical_p,
    &rule_typical_band,
    &rule_epsilon_cutoff,
    &rule_eta_cutoff,
    &rule_mirostat,
};

static_assert(ARRAY_LENGTH(registry) + 1 <= SETTINGS_MAX_RULES, "a rule list must hold every rule");

/* The rule's place in `order`, counted from 1; 0 when it has none. */
static size_t place_of(const struct rule *rule, const struct word_list *order)
{
    for (size_t i = 0; i < order->count; i++) {
        if (strcmp(order->words[i], rule->name) == 0) {
            return i + 1;
        }
    }
    return 0;
}

/* Adds the rule after all those whose place is no later than its own. */
static void insert(struct rule_list *list, const struct rule *rule, const struct word_list *order)
{
    size_t at = list->count++;
    for (; at > 0 && place_of(list->rules[at - 1], order) > place_of(rule, order); at--) {
        list->rules[at] = list->rules[at - 1];
    }
    list->rules[at] = rule;
}

static struct rule_list add_active(struct rule_list list, const struct settings *settings)
{
    bool use_filters = settings_use_filters(settings);
    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        if (registry[i]->is_active(settings) && (use_filters || registry[i]->kind != RULE_FILTER)) {
            insert(&list, registry[i], &settings->order);
        }
    }
    return list;
}

struct rule_list rule_list_active(const struct settings *settings)
{
    return add_active((struct rule_list){0}, settings);
}

struct rule_list rule_list_for_request(const struct decoder_request *request)
{
    const struct vocabulary *vocabulary = request->vocabulary;
    struct rule_list list = {0};
    if (vocabulary->suppressed_ids.count > 0 || vocabulary->first_suppressed_ids.count > 0) {
        list.rules[list.count++] = &rule_suppress_tokens;
    }
    return add_active(list, request->settings);
}

bool rule_list_check(const struct settings *settings, struct error *error)
{
    const struct word_list *order = &settings->order;
    struct rule_list list = rule_list_active(settings);

    for (size_t i = 0; i < list.count; i++) {
        const struct rule *rule = list.rules[i];
        if (rule->kind == RULE_FILTER && order->count > 0 && place_of(rule, order) == 0) {
            return error_set(error, ERROR_BAD_SETTING,
                             "order must name every filter that is on, but leaves out %s",
                             rule->name);
        }
        if (rule->check != NULL && !rule->check(settings, error)) {
            return false;
        }
    }
    return true;
}
