/* A job's own rule, as a `struct rule` and rows that follow those of the table of settings.
 *
 * It is made from a description alone, which is enough to read and check settings. Only to decode
 * does it need its library. It is counted by reference, and any thread may share it. Every call
 * takes NULL, for a job without one. */
#pragma once

#include <stdatomic.h>

#include "decoding/plugin/library.h"
#include "decoding/rules/rule.h"

struct plugin {
    atomic_size_t references;
    struct sheaf_rule declared;
    struct rule rule;
    struct library *library; /* owned; NULL until an engine sets it, before it decodes */

    struct setting rows[SHEAF_MAX_SETTINGS];
    char *baselines[SHEAF_MAX_SETTINGS];
    struct setting_condition is_on;

    /* Stands in for the table's row, whose words lack this rule. */
    struct setting order;
    const char *filter_names[SETTINGS_MAX_RULES + 1];
};

/* From what description_write made. */
struct plugin *plugin_create(const json_t *description, struct error *error);

/* Returns its argument. */
struct plugin *plugin_retain(struct plugin *plugin);
void plugin_release(struct plugin *plugin);

const struct rule *plugin_rule(const struct plugin *plugin);

/* As the calls of table.h, for all of a job's settings. A built-in one keeps its index. */
size_t plugin_setting_count(const struct plugin *plugin);
const struct setting *plugin_setting_at(const struct plugin *plugin, size_t index);
size_t plugin_setting_index(const struct plugin *plugin, const char *name);
const struct setting *plugin_setting_find(const struct plugin *plugin, const char *name);

/* Whether the settings have a plug-in, and turn its rule on; and whether that also draws at random.
 */
bool plugin_is_on(const struct settings *settings);
bool plugin_draws(const struct settings *settings);
