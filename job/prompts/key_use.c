#include "job/prompts/key_use.h"

#include <string.h>

#include "decoding/settings/settings.h"
#include "job/points/sweep_value.h"
#include "text/chat/messages.h"

static bool takes_system(const Sheaf__Row *row)
{
    json_t *messages =
        row->messages_json ? json_loads(row->messages_json, JSON_ALLOW_NUL, NULL) : NULL;
    bool has_own = chat_messages_find_last(messages, "system") ||
                   chat_messages_find_last(messages, "developer");
    json_decref(messages);
    return row->n_prompt_token_ids == 0 && !has_own;
}

void key_use_note_row(struct key_use *use, const struct job_spec *spec, const Sheaf__Row *row)
{
    if (row->error) {
        return;
    }
    use->has_good_row = true;
    use->generates |= !row->continuation;
    use->takes_system = use->takes_system || !job_spec_names(spec, "system") || takes_system(row);
    use->has_used_field |= row->continuation || row->settings_json || row->has_negative_prompt ||
                           row->chat_template_kwargs_json;
}

static bool steers_generation(const struct job_spec *spec, const struct setting *setting)
{
    const char *name = setting->name;
    const json_t *value = json_object_get(spec->settings, name);
    bool is_swept = sweep_names(json_object_get(spec->keys, "sweep"), name);
    bool is_zero = json_is_number(value) && json_number_value(value) == 0;

    bool is_allowed = setting->group == SETTING_GROUP_RECORDS ||
                      setting->group == SETTING_GROUP_ADAPTER ||
                      strcmp(name, "truncate_prompt") == 0 || strcmp(name, "seed") == 0;
    return !is_allowed && (is_swept || (value && !is_zero));
}

bool key_use_check(const struct key_use *use, const struct job_spec *spec, struct error *error)
{
    /* The rows past a limit may have a use for them. */
    if (!use->has_good_row || spec->limit != JOB_NO_LIMIT || spec->is_version_1) {
        return true;
    }

    for (size_t i = 0; !use->generates && i < plugin_setting_count(spec->plugin); i++) {
        if (steers_generation(spec, plugin_setting_at(spec->plugin, i))) {
            return error_set(error, ERROR_BAD_INPUT,
                             "%s has no effect, since every row has a continuation and is scored",
                             plugin_setting_at(spec->plugin, i)->name);
        }
    }
    if (!use->takes_system) {
        return error_set(error, ERROR_BAD_INPUT,
                         "system has no effect, since every row has its own, or is token ids");
    }
    return !spec->use_fields || use->has_used_field ||
           error_set(error, ERROR_BAD_INPUT,
                     "use_field has no effect, since no row has that field");
}
