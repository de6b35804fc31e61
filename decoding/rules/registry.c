#include <assert.h>

#include "base/memory.h"
#include "decoding/rules/rule.h"

/* In the order applied, which is that of transformers. */
static const struct rule *const registry[] = {
    &rule_temperature,
    &rule_top_k,
    &rule_top_p,
};

static_assert(ARRAY_LENGTH(registry) <= SETTINGS_MAX_RULES, "a rule list must hold every rule");

struct rule_list rule_list_active(const struct settings *settings)
{
    struct rule_list list = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        if (registry[i]->is_active(settings)) {
            list.rules[list.count++] = registry[i];
        }
    }
    return list;
}
