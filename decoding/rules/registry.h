/* Every rule that settings can turn on, in the usual order of applying them. */
#pragma once

#include "decoding/rules/rule.h"

size_t rule_registry_count(void);
const struct rule *rule_registry_at(size_t index);
