/* Which rules the settings turn on, and in what order. */
#pragma once

#include "decoding/rules/rule.h"

struct rule_list {
    const struct rule *rules[SETTINGS_MAX_RULES];
    size_t count;
};

bool rule_is_on(const struct rule *rule, const struct settings *settings);

/* The values of the settings that a rule declares; NULL if there are none. This looks up a name,
 * so a chain calls it once for an item. */
const union setting_value *rule_values(const struct rule *rule, const struct settings *settings);

/* The rules that are on, in the order applied. A search that `skips_filters` passes false. */
struct rule_list rule_list_active(const struct settings *settings, bool use_filters);

/* The same, after the rules for the model's thinking and for the tokens that it suppresses. */
struct rule_list rule_list_for_request(const struct decoder_request *request, bool use_filters);

/* Runs their checks, and refuses an `order` that leaves out a filter which is on. */
bool rule_list_check(const struct settings *settings, bool use_filters, struct error *error);

/* Whether the rules leave one token, before any of them draws at random. */
bool rule_list_is_deterministic(const struct settings *settings);
