/* vLLM's spellings of settings, which a row or a request may use in place of Sheaf's. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"

struct plugin;

/* Whether vllm_settings_translate has a meaning for the name. */
bool vllm_settings_has(const char *name);

/* A new object with Sheaf's names and values. Other members are passed on, unchecked. A failure is
 * ERROR_BAD_SETTING. */
json_t *vllm_settings_translate(const struct plugin *plugin, json_t *given, struct error *error);
