#include "job/render/effort.h"

#include <string.h>

#include "decoding/settings/table.h"
#include "job/models/thinking.h"

static const char *effort_word(const struct settings *settings)
{
    return setting_find("reasoning_effort")->words[settings->reasoning_effort];
}

static bool knows_effort(const Sheaf__Thinking *thinking, const char *word)
{
    for (size_t i = 0; i < thinking->n_efforts; i++) {
        if (strcmp(thinking->efforts[i], word) == 0) {
            return true;
        }
    }
    return false;
}

static bool check_level(const Sheaf__Thinking *thinking, const struct settings *settings,
                        struct error *error)
{
    const char *word = effort_word(settings);
    const char *advice = thinking->open ? "; to limit its thinking, give thinking_budget" : "";
    if (thinking->n_efforts > 0) {
        return knows_effort(thinking, word) ||
               error_set(error, ERROR_BAD_SETTING,
                         "reasoning_effort is %s, but this model has only none, and %s to %s%s",
                         word, thinking->efforts[0], thinking->efforts[thinking->n_efforts - 1],
                         advice);
    }
    if (!thinking->switch_variable && !thinking->open) {
        return error_set(error, ERROR_BAD_SETTING,
                         "reasoning_effort is %s, but the model's chat template has no levels of "
                         "effort",
                         word);
    }

    bool means_on = settings->reasoning_effort == EFFORT_MEDIUM ||
                    (settings->reasoning_effort == EFFORT_HIGH && thinking->switch_variable);
    return means_on || error_set(error, ERROR_BAD_SETTING,
                                 "reasoning_effort is %s, but this model's thinking is only on "
                                 "(medium) or off (none)%s",
                                 word, advice);
}

bool effort_check(const Sheaf__Seal *seal, const struct settings *settings, struct error *error)
{
    const Sheaf__Thinking *thinking = job_thinking_of(seal);
    if (settings->thinking_budget != SETTINGS_NO_BUDGET && !thinking->open) {
        return error_set(error, ERROR_BAD_SETTING,
                         "thinking_budget needs a reasoning model, and the chat template shows no "
                         "markers of thinking that Sheaf knows");
    }
    if (settings->reasoning_effort == EFFORT_NONE && !thinking->open &&
        !thinking->switch_variable && thinking->n_efforts == 0) {
        return error_set(error, ERROR_BAD_SETTING,
                         "reasoning_effort needs a reasoning model, and the chat template shows no "
                         "thinking to turn off");
    }
    if (settings->thinking_budget > 0 && settings->reasoning_effort == EFFORT_NONE) {
        return error_set(error, ERROR_BAD_SETTING,
                         "thinking_budget has no effect with reasoning_effort none");
    }
    if (settings->thinking_budget > 0 && settings->force_words.count > 0) {
        return error_set(
            error, ERROR_BAD_SETTING,
            "thinking_budget has no effect with force_words, which allows no thinking");
    }
    return settings->reasoning_effort <= EFFORT_NONE || check_level(thinking, settings, error);
}

static json_t *variables_of(const Sheaf__Thinking *thinking, const struct settings *settings)
{
    json_t *variables = json_object();
    bool is_given = settings->reasoning_effort != EFFORT_AUTO;
    bool is_off = settings->reasoning_effort == EFFORT_NONE;

    if (is_given && thinking->switch_variable) {
        json_object_set_new(variables, thinking->switch_variable, json_boolean(!is_off));
    }
    if (is_given && thinking->n_efforts > 0) {
        const char *word = is_off ? thinking->efforts[0] : effort_word(settings);
        json_object_set_new(variables, "reasoning_effort", json_string(word));
    }
    if (thinking->reads_budget && (is_off || settings->thinking_budget != SETTINGS_NO_BUDGET)) {
        json_object_set_new(variables, "thinking_budget",
                            json_integer(is_off ? 0 : settings->thinking_budget));
    }
    return variables;
}

static bool check_unopposed(const struct conversation *conversation, json_t *variables,
                            struct error *error)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (variables, name, value) {
        const json_t *given = json_object_get(conversation->kwargs, name);
        given = given ? given : json_object_get(conversation->job_kwargs, name);
        if (given && !json_equal(given, value)) {
            return error_set(error, ERROR_BAD_SETTING,
                             "chat_template_kwargs gives %s another value than reasoning_effort or "
                             "thinking_budget does; leave one out",
                             name);
        }
    }
    return true;
}

bool effort_apply(const Sheaf__Seal *seal, const struct settings *settings,
                  struct conversation *conversation, struct error *error)
{
    bool has_budget = settings->thinking_budget != SETTINGS_NO_BUDGET;
    if (!has_budget && settings->reasoning_effort == EFFORT_AUTO) {
        return true;
    }
    if (!conversation) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s has no effect on a raw prompt; give messages, or --chat",
                         has_budget ? "thinking_budget" : "reasoning_effort");
    }

    json_t *variables = variables_of(job_thinking_of(seal), settings);
    bool ok = check_unopposed(conversation, variables, error);
    json_object_update_missing(variables, conversation->job_kwargs);
    json_decref(conversation->job_kwargs);
    conversation->job_kwargs = variables;
    return ok;
}
