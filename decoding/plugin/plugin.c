#include "decoding/plugin/plugin.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/exact.h"
#include "base/json.h"
#include "base/memory.h"
#include "decoding/plugin/description.h"
#include "decoding/settings/table.h"

static_assert((int)SHEAF_MAX_SETTINGS == (int)SETTINGS_MAX_PLUGIN_VALUES, "each needs a value");

/* The rule */

/* What the plug-in is shown, and behind it what its calls back need. */
struct call {
    struct sheaf_step step;
    double values[SHEAF_MAX_SETTINGS];
    const struct rule_context *context;
};

static const char *token_text(const struct sheaf_step *step, int32_t token, size_t *size)
{
    const struct rule_context *context = ((const struct call *)step)->context;
    if (token < 0) {
        *size = 0;
        return "";
    }
    return sequence_token_text(context->settings, context->request->vocabulary, token, size);
}

static double number_of(const struct sheaf_setting *setting, const union setting_value *value)
{
    if (setting->type == SHEAF_SWITCH) {
        return value->is_on;
    }
    return setting->type == SHEAF_INTEGER ? (double)value->integer : value->real;
}

static double draw_uniform(const struct rule_context *context)
{
    struct hash stream = hash_chain(context->request->stream, "plugin", strlen("plugin"));
    return (double)(hash_chain_number(stream, context->sequence->count).low >> 11) * 0x1p-53;
}

static void begin_call(const struct rule_context *context, size_t vocabulary_size, struct call *out)
{
    const struct plugin *plugin = context->settings->plugin;
    for (size_t i = 0; i < plugin->rule.settings.count; i++) {
        out->values[i] = number_of(&plugin->declared.settings[i], &context->values[i]);
    }

    const struct sequence *sequence = context->sequence;
    out->context = context;
    out->step = (struct sheaf_step){
        .values = out->values,
        .vocabulary_size = vocabulary_size,
        .tokens = sequence->history.ids,
        .prompt_count = sequence->history.count - sequence->count,
        .output_count = sequence->count,
        .state = context->state,
        .uniform = plugin->declared.draws ? draw_uniform(context) : 0,
        .exp = exact_exp,
        .log = exact_log,
        .token_text = token_text,
    };
}

/* `sheaf check` opens chains without it, but applies no rule. */
static const struct library *library_of(const struct rule_context *context)
{
    const struct library *library = context->settings->plugin->library;
    assert(library != NULL);
    return library;
}

/* The plug-in works on a copy, so that it cannot bring back a token that a constraint dropped. */
static void apply(const struct rule_context *context, struct candidates *set)
{
    float *copy = set->workspace->rule_scratch;
    memcpy(copy, set->scores, set->count * sizeof *copy);

    struct call call;
    begin_call(context, set->count, &call);
    library_apply(library_of(context), &call.step, copy);

    float *scores = set->scores;
    size_t count = set->count;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        scores[i] = scores[i] == -INFINITY ? -INFINITY : copy[i];
    }
}

static void accept(const struct rule_context *context, const struct candidates *set, token_id id,
                   void *state)
{
    struct call call;
    begin_call(context, set ? set->count : 0, &call);
    library_accept(library_of(context), &call.step, set ? set->scores : NULL, id, state);
}

/* Its settings */

static char *format_baseline(const struct sheaf_setting *setting)
{
    if (setting->type == SHEAF_SWITCH) {
        return memory_copy_string(setting->baseline != 0 ? "true" : "false");
    }
    if (setting->type == SHEAF_INTEGER) {
        return memory_format("%.0f", setting->baseline);
    }

    json_t *number = json_real(setting->baseline);
    char *text = json_to_text(number);
    json_decref(number);
    return text;
}

static void add_row(struct plugin *plugin, size_t index)
{
    static const struct setting by_type[] = {
        [SHEAF_REAL] = {.type = &setting_type_real, .placeholder = "X"},
        [SHEAF_INTEGER] = {.type = &setting_type_integer, .placeholder = "N"},
        [SHEAF_SWITCH] = {.type = &setting_type_switch},
    };
    const struct sheaf_setting *declared = &plugin->declared.settings[index];
    plugin->baselines[index] = format_baseline(declared);

    struct setting *row = &plugin->rows[index];
    *row = by_type[declared->type];
    row->name = declared->name;
    row->help = declared->help;
    row->baseline = plugin->baselines[index];
    row->needs = index > 0 ? &plugin->is_on : NULL;
    row->lowest = declared->lowest;
    row->highest = declared->highest;
    row->group = plugin->rule.settings.group;
    row->offset = offsetof(struct settings, plugin_values) + index * sizeof(union setting_value);
}

static void extend_order(struct plugin *plugin)
{
    plugin->order = *setting_find("order");
    size_t count = 0;
    for (; plugin->order.words[count]; count++) {
        plugin->filter_names[count] = plugin->order.words[count];
    }
    if (plugin->rule.kind == RULE_FILTER) {
        plugin->filter_names[count] = plugin->rule.name;
    }
    plugin->order.words = plugin->filter_names;
}

struct plugin *plugin_create(const json_t *description, struct error *error)
{
    static const enum rule_kind kinds[] = {
        [SHEAF_FILTER] = RULE_FILTER, [SHEAF_PENALTY] = RULE_PENALTY, [SHEAF_BAN] = RULE_BAN};
    assert(setting_count() + SHEAF_MAX_SETTINGS <= SETTINGS_MAX_COUNT);

    struct plugin *plugin = memory_allocate(1, sizeof *plugin);
    const struct sheaf_rule *declared = &plugin->declared;
    if (!description_read(description, &plugin->declared, error)) {
        free(plugin);
        return NULL;
    }

    const char *name = declared->settings[0].name;
    bool is_filter = declared->kind == SHEAF_FILTER;
    atomic_init(&plugin->references, 1);
    plugin->is_on = (struct setting_condition){.text = name, .changed = name};
    plugin->rule = (struct rule){
        .name = name,
        .kind = kinds[declared->kind],
        .settings = {.group = is_filter ? SETTING_GROUP_FILTERS : SETTING_GROUP_PENALTIES,
                     .rows = plugin->rows,
                     .count = description_setting_count(declared)},
        .apply = apply,
        .state_bytes = declared->state_bytes,
        .accept = declared->state_bytes > 0 ? accept : NULL,
    };

    for (size_t i = 0; i < plugin->rule.settings.count; i++) {
        add_row(plugin, i);
    }
    extend_order(plugin);
    return plugin;
}

struct plugin *plugin_retain(struct plugin *plugin)
{
    if (plugin) {
        atomic_fetch_add(&plugin->references, 1);
    }
    return plugin;
}

void plugin_release(struct plugin *plugin)
{
    if (!plugin || atomic_fetch_sub(&plugin->references, 1) > 1) {
        return;
    }
    library_close(plugin->library);
    for (size_t i = 0; i < SHEAF_MAX_SETTINGS; i++) {
        free(plugin->baselines[i]);
    }
    free(plugin);
}

const struct rule *plugin_rule(const struct plugin *plugin)
{
    return plugin ? &plugin->rule : NULL;
}

size_t plugin_setting_count(const struct plugin *plugin)
{
    return setting_count() + (plugin ? plugin->rule.settings.count : 0);
}

const struct setting *plugin_setting_at(const struct plugin *plugin, size_t index)
{
    if (!plugin) {
        return setting_at(index);
    }
    if (index >= setting_count()) {
        assert(index < plugin_setting_count(plugin));
        return &plugin->rows[index - setting_count()];
    }

    const struct setting *setting = setting_at(index);
    return setting->offset == plugin->order.offset ? &plugin->order : setting;
}

size_t plugin_setting_index(const struct plugin *plugin, const char *name)
{
    size_t index = setting_index(name);
    size_t count = plugin_setting_count(plugin);
    while (index < count && strcmp(plugin_setting_at(plugin, index)->name, name) != 0) {
        index++;
    }
    return index;
}

const struct setting *plugin_setting_find(const struct plugin *plugin, const char *name)
{
    size_t index = plugin_setting_index(plugin, name);
    return index < plugin_setting_count(plugin) ? plugin_setting_at(plugin, index) : NULL;
}

bool plugin_is_on(const struct settings *settings)
{
    return settings->plugin && setting_bits_get(&settings->changed, setting_count());
}

bool plugin_draws(const struct settings *settings)
{
    return plugin_is_on(settings) && settings->plugin->declared.draws;
}
