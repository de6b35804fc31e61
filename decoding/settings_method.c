/* What settings mean together: the method that they choose, and whether it can honour them all. */
#include <string.h>

#include "decoding/rules/rule.h"
#include "decoding/search/search.h"
#include "decoding/settings.h"

/* A sweep over seeds may include points that have no use for one. */
static bool is_ignored(const struct settings *settings, const struct setting *setting)
{
    return strcmp(setting->name, "seed") != 0 && !search_for(settings)->reads(settings, setting);
}

bool settings_check(const struct settings *settings, struct error *error)
{
    json_t *changed = settings_changed_json(settings);
    bool valid = true;

    for (size_t i = 0; valid && i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if (json_object_get(changed, setting->name) != NULL && is_ignored(settings, setting)) {
            valid = error_set(error, ERROR_BAD_SETTING, "%s has no effect with %s", setting->name,
                              search_for(settings)->name);
        }
    }

    json_decref(changed);
    return valid;
}

bool settings_check_tokens(const struct settings *settings, size_t vocabulary_size,
                           struct error *error)
{
    for (size_t i = 0; i < settings->stop_token_ids.count; i++) {
        token_id id = settings->stop_token_ids.ids[i];
        if ((size_t)id >= vocabulary_size) {
            return error_set(error, ERROR_BAD_SETTING,
                             "stop_token_ids has %d, but the model's token ids end at %zu", id,
                             vocabulary_size - 1);
        }
    }
    return true;
}

size_t settings_rule_names(const struct settings *settings, const char *names[SETTINGS_MAX_RULES])
{
    struct rule_list list = rule_list_active(settings);
    for (size_t i = 0; i < list.count; i++) {
        names[i] = list.rules[i]->name;
    }
    return list.count;
}

bool settings_are_deterministic(const struct settings *settings)
{
    return search_for(settings)->is_deterministic(settings);
}

size_t settings_samples_per_item(const struct settings *settings)
{
    return search_for(settings)->ranks_results ? (size_t)settings->n : 1;
}
