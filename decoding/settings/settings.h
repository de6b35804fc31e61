/* Filling in and checking the settings of a decoding method. Flags, job files and rows all hand
 * their values over as JSON.
 *
 * Every error is ERROR_BAD_SETTING and names the setting; callers add the file and line. A
 * `struct settings` that no one is changing may be read by many threads. */
#pragma once

#include "decoding/plugin/plugin.h"
#include "decoding/settings/table.h"
#include "decoding/settings/types/type.h"

/* Checks a flag's text and stores it in `object` under the setting's name. A list gains an element;
 * any other value is replaced. For a switch, `text` is "true", "false", or NULL if it is bare. */
bool setting_parse_flag(const struct setting *setting, const char *text, json_t *object,
                        struct error *error);

/* The defaults. These fill an uninitialised struct, to be released with settings_free. The second
 * adds the settings of a plug-in, which may be NULL. */
void settings_init(struct settings *settings);
void settings_init_with(struct settings *settings, struct plugin *plugin);
void settings_copy(struct settings *to, const struct settings *from);

/* Accepts a zeroed struct. */
void settings_free(struct settings *settings);

/* Replaces one value; on failure nothing changes. An unknown name's error suggests the nearest.
 * JSON null restores the default, and a list accepts a lone element. */
bool settings_set(struct settings *settings, const char *name, const json_t *value,
                  struct error *error);

/* Whether that row of the table was given a value, even its default. False past the table's end. */
bool settings_is_given(const struct settings *settings, size_t index);

/* Whether a setting, which must exist, differs from its baseline. */
bool settings_is_changed(const struct settings *settings, const char *name);

/* Whether whatever the setting needs is on. */
bool settings_meet_needs(const struct settings *settings, const struct setting *setting);

/* Sets each member of a JSON object, stopping at the first that fails. */
bool settings_apply(struct settings *settings, const json_t *object, struct error *error);

/* New objects in table order, which settings_apply reads back: the settings that differ from their
 * defaults, and all of them. Equal settings give equal JSON. */
json_t *settings_changed_json(const struct settings *settings);
json_t *settings_resolved_json(const struct settings *settings);

/* Refuses combinations that cannot work, and any setting that the method would ignore. Call it
 * once all values are in; what follows takes only settings that passed. */
bool settings_check(const struct settings *settings, struct error *error);

/* Refuses settings that choose two searches. settings_check does too, but may blame a setting of
 * one of them, such as top_k. Call this first, except for a row of a job of format version 1, whose
 * digest covers that message. */
bool settings_check_one_search(const struct settings *settings, struct error *error);

/* Refuses token ids that the model does not have. */
bool settings_check_tokens(const struct settings *settings, size_t vocabulary_size,
                           struct error *error);

/* Refuses a regex, json_schema or grammar that does not compile. The caller names the setting. */
bool settings_check_constraint(const struct settings *settings, struct error *error);

/* Fills `names` with the active rules, in the order applied, and returns their count. */
size_t settings_rule_names(const struct settings *settings, const char *names[SETTINGS_MAX_RULES]);

/* How many of choice, regex, json_schema and grammar are set. */
size_t settings_constraint_count(const struct settings *settings);

/* A new list of the tools, or NULL. */
json_t *settings_tools(const struct settings *settings);

/* Whether the grammar of calls to tools holds the output. It then includes any json_schema. */
bool settings_hold_calls(const struct settings *settings);

/* Whether the seed makes no difference. */
bool settings_are_deterministic(const struct settings *settings);

/* How many of the `n` samples one item yields: 1, or all for a search that ranks its results. */
size_t settings_samples_per_item(const struct settings *settings);
