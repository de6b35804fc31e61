/* What settings mean together: the method that they choose, and whether it can honour them all. */
#include <string.h>

#include "base/memory.h"
#include "decoding/rules/registry.h"
#include "decoding/rules/rule_list.h"
#include "decoding/search/registry.h"
#include "decoding/settings/settings.h"

/* For a setting that differs from its default. */
static bool check_effect(const struct settings *settings, const struct setting *setting,
                         struct error *error)
{
    if (!settings_meet_needs(settings, setting)) {
        return error_set(error, ERROR_BAD_SETTING, "%s has no effect without %s", setting->name,
                         setting->needs->text);
    }

    /* A sweep over seeds may include points that have no use for one. */
    const struct search *search = search_for(settings);
    bool suits_all = strcmp(setting->name, "seed") == 0 ||
                     setting->group == SETTING_GROUP_ADAPTER ||
                     strcmp(setting->name, "reasoning_effort") == 0 ||
                     (strcmp(setting->name, "thinking_budget") == 0 && settings->max_tokens > 0);
    if (!suits_all && !search->reads(settings, setting)) {
        return error_set(error, ERROR_BAD_SETTING, "%s has no effect with %s", setting->name,
                         search->name);
    }
    return true;
}

static bool check_effects(const struct settings *settings, struct error *error)
{
    for (size_t i = 0; i < plugin_setting_count(settings->plugin); i++) {
        if (setting_bits_get(&settings->changed, i) &&
            !check_effect(settings, plugin_setting_at(settings->plugin, i), error)) {
            return false;
        }
    }
    return true;
}

static bool check_one_constraint(const struct settings *settings, struct error *error)
{
    return settings_constraint_count(settings) <= 1 ||
           error_set(error, ERROR_BAD_SETTING,
                     "give only one of choice, regex, json_schema and grammar");
}

static bool check_beside_tools(const struct settings *settings, struct error *error)
{
    if (!settings_hold_calls(settings) || settings_constraint_count(settings) == 0) {
        return true;
    }
    if (tool_choice_forces(&settings->tool_choice)) {
        return error_set(error, ERROR_BAD_SETTING,
                         "a constraint has no effect where tool_choice asks for a call");
    }
    return settings->json_schema.size > 0 ||
           error_set(error, ERROR_BAD_SETTING,
                     "beside tools, choice, regex and grammar need tool_choice none");
}

bool settings_check_one_search(const struct settings *settings, struct error *error)
{
    static const char *const choosers[] = {"choice", "num_beams", "penalty_alpha", "power_alpha"};
    for (size_t i = 0; i < ARRAY_LENGTH(choosers); i++) {
        if (settings_is_changed(settings, choosers[i]) &&
            !check_effect(settings, setting_find(choosers[i]), error)) {
            return false;
        }
    }
    return true;
}

bool settings_check(const struct settings *settings, struct error *error)
{
    const struct search *search = search_for(settings);
    return check_one_constraint(settings, error) && check_beside_tools(settings, error) &&
           check_effects(settings, error) &&
           rule_list_check(settings, !search->skips_filters, error) &&
           (search->check == NULL || search->check(settings, error));
}

bool settings_check_tokens(const struct settings *settings, size_t vocabulary_size,
                           struct error *error)
{
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        const void *field = (const char *)settings + setting->offset;
        token_id id = 0;
        if (setting->type->find_token_from != NULL &&
            setting->type->find_token_from(field, vocabulary_size, &id)) {
            return error_set(error, ERROR_BAD_SETTING,
                             "%s has %d, but the model's token ids end at %zu", setting->name, id,
                             vocabulary_size - 1);
        }
    }
    return true;
}

bool settings_check_constraint(const struct settings *settings, struct error *error)
{
    for (size_t i = 0; i < rule_registry_count(); i++) {
        const struct rule *rule = rule_registry_at(i);
        if (rule->compile != NULL && rule_is_on(rule, settings)) {
            const struct buffer *text = &rule_values(rule, settings)->text;
            struct grammar *grammar = rule->compile(text->data, text->size, error);
            bool compiles = grammar != NULL;
            grammar_free(grammar);
            return compiles;
        }
    }
    return true;
}

size_t settings_rule_names(const struct settings *settings, const char *names[SETTINGS_MAX_RULES])
{
    struct rule_list list = rule_list_active(settings, !search_for(settings)->skips_filters);
    for (size_t i = 0; i < list.count; i++) {
        names[i] = list.rules[i]->name;
    }
    return list.count;
}

bool settings_are_deterministic(const struct settings *settings)
{
    if (plugin_draws(settings) && !search_for(settings)->skips_filters) {
        return false;
    }
    return search_for(settings)->is_deterministic(settings);
}

size_t settings_samples_per_item(const struct settings *settings)
{
    return search_for(settings)->ranks_results ? (size_t)settings->n : 1;
}
