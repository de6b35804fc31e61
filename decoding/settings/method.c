/* What settings mean together: the method that they choose, and whether it can honour them all. */
#include <string.h>

#include "decoding/rules/rule.h"
#include "decoding/search/search.h"
#include "decoding/settings/settings.h"

/* For a setting that differs from its default. */
static bool check_effect(const struct settings *settings, const struct setting *setting,
                         struct error *error)
{
    if (setting->needs != NULL && !setting->needs->holds(settings)) {
        return error_set(error, ERROR_BAD_SETTING, "%s has no effect without %s", setting->name,
                         setting->needs->text);
    }

    /* A sweep over seeds may include points that have no use for one. */
    const struct search *search = search_for(settings);
    if (strcmp(setting->name, "seed") != 0 && !search->reads(settings, setting)) {
        return error_set(error, ERROR_BAD_SETTING, "%s has no effect with %s", setting->name,
                         search->name);
    }
    return true;
}

static bool check_effects(const struct settings *settings, struct error *error)
{
    json_t *changed = settings_changed_json(settings);
    bool valid = true;

    for (size_t i = 0; valid && i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if (json_object_get(changed, setting->name) != NULL) {
            valid = check_effect(settings, setting, error);
        }
    }

    json_decref(changed);
    return valid;
}

size_t settings_constraint_count(const struct settings *settings)
{
    return (size_t)(settings->choice.count > 0) + (settings->regex.size > 0) +
           (settings->json_schema.size > 0) + (settings->grammar.size > 0);
}

static bool check_one_constraint(const struct settings *settings, struct error *error)
{
    return settings_constraint_count(settings) <= 1 ||
           error_set(error, ERROR_BAD_SETTING,
                     "give only one of choice, regex, json_schema and grammar");
}

bool settings_check_one_search(const struct settings *settings, struct error *error)
{
    return (settings->choice.count == 0 || check_effect(settings, setting_find("choice"), error)) &&
           (settings->num_beams == 1 || check_effect(settings, setting_find("num_beams"), error)) &&
           (settings->penalty_alpha == 0 ||
            check_effect(settings, setting_find("penalty_alpha"), error));
}

bool settings_check(const struct settings *settings, struct error *error)
{
    if (!check_one_constraint(settings, error) || !check_effects(settings, error) ||
        !rule_list_check(settings, error)) {
        return false;
    }

    const struct search *search = search_for(settings);
    return search->check == NULL || search->check(settings, error);
}

static bool check_token(const char *name, token_id id, size_t vocabulary_size, struct error *error)
{
    if ((size_t)id >= vocabulary_size) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s has %d, but the model's token ids end at %zu", name, id,
                         vocabulary_size - 1);
    }
    return true;
}

bool settings_check_tokens(const struct settings *settings, size_t vocabulary_size,
                           struct error *error)
{
    const struct token_list *stops = &settings->stop_token_ids;
    for (size_t i = 0; i < stops->count; i++) {
        if (!check_token("stop_token_ids", stops->ids[i], vocabulary_size, error)) {
            return false;
        }
    }

    const struct bias_list *bias = &settings->logit_bias;
    return bias->count == 0 ||
           check_token("logit_bias", bias->biases[bias->count - 1].id, vocabulary_size, error);
}

size_t settings_rule_names(const struct settings *settings, const char *names[SETTINGS_MAX_RULES])
{
    struct rule_list list = rule_list_active(settings);
    for (size_t i = 0; i < list.count; i++) {
        names[i] = list.rules[i]->name;
    }
    return list.count;
}

bool settings_use_filters(const struct settings *settings)
{
    return !search_for(settings)->skips_filters;
}

bool settings_are_deterministic(const struct settings *settings)
{
    return search_for(settings)->is_deterministic(settings);
}

size_t settings_samples_per_item(const struct settings *settings)
{
    return search_for(settings)->ranks_results ? (size_t)settings->n : 1;
}
