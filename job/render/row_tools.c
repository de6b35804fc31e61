#include "job/render/row_tools.h"

bool row_tools_check_model(const struct job_models *models, const struct settings *settings,
                           struct error *error)
{
    if (settings->tools.size == 0) {
        return true;
    }

    const struct tool_probe *probe = &models->tools;
    bool can_serve = settings_hold_calls(settings) ? probe->syntax != NULL : probe->shows_tools;
    return can_serve ||
           error_set(error, ERROR_BAD_SETTING, "tools: %s",
                     (models->chat_template ? probe->fault : models->chat_fault).message);
}

static bool check_choice(const struct tool_choice *choice, const json_t *tools, struct error *error)
{
    if (!tools && tool_choice_forces(choice)) {
        return error_set(error, ERROR_BAD_SETTING,
                         "tool_choice asks for a call, and there are no tools");
    }
    return !choice->name || tool_list_find(tools, choice->name) ||
           error_set(error, ERROR_BAD_SETTING, "tool_choice: no tool is named %s", choice->name);
}

static bool check_conversation(const struct conversation *conversation, struct error *error)
{
    if (!conversation) {
        return error_set(error, ERROR_BAD_SETTING,
                         "tools have no effect on a raw prompt; give messages, or --chat");
    }

    bool has_others = json_object_get(conversation->kwargs, "tools") ||
                      json_object_get(conversation->job_kwargs, "tools");
    return !has_others ||
           error_set(error, ERROR_BAD_SETTING, "chat_template_kwargs has tools too; leave one out");
}

/* They join the row's own variables, in which a special token's spelling stays text. */
static void add_variables(const struct settings *settings, json_t *tools,
                          struct conversation *conversation)
{
    if (!conversation->kwargs) {
        conversation->kwargs = json_object();
    }
    conversation->has_tools = true;
    json_object_set(conversation->kwargs, "tools", tools);

    if (settings_is_changed(settings, "tool_choice")) {
        json_object_set_new(conversation->kwargs, "tool_choice",
                            setting_type_tool_choice.write(NULL, &settings->tool_choice));
    }
}

bool row_tools_apply(const struct job_models *models, const struct settings *settings,
                     struct conversation *conversation, struct error *error)
{
    json_t *tools = settings_tools(settings);
    bool ok = check_choice(&settings->tool_choice, tools, error);
    if (ok && tools) {
        ok = check_conversation(conversation, error) &&
             row_tools_check_model(models, settings, error);
    }
    if (ok && tools) {
        add_variables(settings, tools, conversation);
    }
    json_decref(tools);
    return ok;
}
