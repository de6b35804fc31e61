#include "decoding/rules/rule_list.h"

#include <string.h>

#include "decoding/rules/registry.h"
#include "decoding/settings/settings.h"

extern const struct rule rule_suppress_tokens;
extern const struct rule rule_thinking;
extern const struct rule rule_tools;

bool rule_is_on(const struct rule *rule, const struct settings *settings)
{
    if (rule->settings.count == 0) {
        return rule->is_active(settings);
    }
    bool is_left_to_tools = rule->compile != NULL && settings_hold_calls(settings);
    return settings_is_changed(settings, rule->settings.rows[0].name) && !is_left_to_tools;
}

const union setting_value *rule_values(const struct rule *rule, const struct settings *settings)
{
    if (rule->settings.count == 0) {
        return NULL;
    }
    size_t offset = plugin_setting_find(settings->plugin, rule->settings.rows[0].name)->offset;
    return (const union setting_value *)((const char *)settings + offset);
}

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

/* A plug-in's penalty follows the built-in ones. Its filter follows the built-in ones too, but for
 * those with feedback, which must see what the token is drawn from. */
static bool goes_before(const struct rule *own, const struct rule *built_in)
{
    return own->kind == RULE_FILTER ? built_in->settings.group == SETTING_GROUP_FEEDBACK
                                    : built_in->kind == RULE_FILTER;
}

static void insert_if_on(struct rule_list *list, const struct rule *rule,
                         const struct settings *settings, bool use_filters)
{
    if (rule_is_on(rule, settings) && (use_filters || rule->kind != RULE_FILTER)) {
        insert(list, rule, &settings->order);
    }
}

static struct rule_list add_active(struct rule_list list, const struct settings *settings,
                                   bool use_filters)
{
    if (settings_hold_calls(settings)) {
        list.rules[list.count++] = &rule_tools;
    }

    const struct rule *own = plugin_rule(settings->plugin);
    for (size_t i = 0; i < rule_registry_count(); i++) {
        const struct rule *rule = rule_registry_at(i);
        if (own != NULL && goes_before(own, rule)) {
            insert_if_on(&list, own, settings, use_filters);
            own = NULL;
        }
        insert_if_on(&list, rule, settings, use_filters);
    }
    return list;
}

struct rule_list rule_list_active(const struct settings *settings, bool use_filters)
{
    return add_active((struct rule_list){0}, settings, use_filters);
}

struct rule_list rule_list_for_request(const struct decoder_request *request, bool use_filters)
{
    const struct vocabulary *vocabulary = request->vocabulary;
    struct rule_list list = {0};
    if (request->thinking != NULL &&
        (request->has_constraint || thinking_most_tokens(request->settings) != SIZE_MAX)) {
        list.rules[list.count++] = &rule_thinking;
    }
    if (vocabulary->suppressed_ids.count > 0 || vocabulary->first_suppressed_ids.count > 0) {
        list.rules[list.count++] = &rule_suppress_tokens;
    }
    return add_active(list, request->settings, use_filters);
}

bool rule_list_check(const struct settings *settings, bool use_filters, struct error *error)
{
    const struct word_list *order = &settings->order;
    struct rule_list list = rule_list_active(settings, use_filters);

    for (size_t i = 0; i < list.count; i++) {
        const struct rule *rule = list.rules[i];
        if (rule->kind == RULE_FILTER && order->count > 0 && place_of(rule, order) == 0) {
            return error_set(error, ERROR_BAD_SETTING,
                             "order must name every filter that is on, but leaves out %s",
                             rule->name);
        }

        struct rule_context context = {
            .rule = rule, .settings = settings, .values = rule_values(rule, settings)};
        if (rule->check != NULL && !rule->check(&context, error)) {
            return false;
        }
    }
    return true;
}

bool rule_list_is_deterministic(const struct settings *settings)
{
    struct rule_list list = rule_list_active(settings, true);
    for (size_t i = 0; i < list.count && !list.rules[i]->is_random; i++) {
        const char *name = list.rules[i]->name;
        if ((strcmp(name, "temperature") == 0 && settings->temperature == 0) ||
            (strcmp(name, "top_k") == 0 && settings->top_k == 1)) {
            return true;
        }
    }
    return false;
}
