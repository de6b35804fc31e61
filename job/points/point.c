#include "job/points/point.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/defaults.h"
#include "job/plugin/sealed_plugin.h"
#include "job/variant.h"

/* A daemon's job ids are hashes of points. So that a new setting changes no id, this list is
 * closed, and any other setting is recorded only where it differs from its baseline. */
/* clang-format off */
static const char *const always_recorded[] = {
    "max_tokens", "min_tokens", "stop", "stop_token_ids", "include_stop_str_in_output",
    "ignore_eos", "skip_special_tokens", "truncate_prompt", "n", "seed", "thinking_budget",
    "reasoning_effort", "temperature", "top_k", "top_p", "min_p", "typical_p", "typical_band",
    "epsilon_cutoff", "eta_cutoff", "order", "mirostat", "mirostat_tau", "mirostat_eta",
    "mirostat_surprise", "repetition_penalty", "frequency_penalty", "presence_penalty",
    "no_repeat_ngram_size", "logit_bias", "bad_words", "num_beams", "length_penalty",
    "early_stopping", "num_beam_groups", "diversity_penalty", "force_words", "penalty_alpha",
    "guidance_scale", "negative_prompt", "amateur_model", "contrastive_alpha", "contrastive_beta",
    "contrastive_form", "amateur_temperature", "amateur_context", "draft_model", "draft_ngram",
    "draft_tokens", "choice", "regex", "json_schema", "grammar", "tools", "tool_choice",
    "parallel_tool_calls", "logprobs", "prompt_logprobs", "prompt_top_logprobs",
};
/* clang-format on */

static bool is_always_recorded(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(always_recorded); i++) {
        if (strcmp(always_recorded[i], name) == 0) {
            return true;
        }
    }
    return false;
}

static char *describe_resolved(const struct settings *settings)
{
    json_t *resolved = settings_resolved_json(settings);
    for (size_t i = 0; i < setting_count(); i++) {
        const char *name = setting_at(i)->name;
        if (!is_always_recorded(name) && !settings_is_changed(settings, name)) {
            json_object_del(resolved, name);
        }
    }

    char *text = json_to_text(resolved);
    json_decref(resolved);
    return text;
}

Sheaf__Point *point_create(uint32_t id, const char *name, const json_t *given,
                           const struct settings *settings)
{
    Sheaf__Point *point = memory_allocate(1, sizeof *point);
    sheaf__point__init(point);
    point->has_id = true;
    point->id = id;
    point->name = memory_copy_string(name);
    point->settings_json = json_to_text(given);

    point->resolved_settings_json = describe_resolved(settings);

    const char *rules[SETTINGS_MAX_RULES];
    point->n_rules = settings_rule_names(settings, rules);
    point->rules = memory_allocate(point->n_rules, sizeof *point->rules);
    for (size_t i = 0; i < point->n_rules; i++) {
        point->rules[i] = memory_copy_string(rules[i]);
    }
    return point;
}

bool point_is_for_chat(const Sheaf__Seal *seal)
{
    return seal->chat && seal->chat->wraps_prompts;
}

bool point_given_settings(const Sheaf__Point *point, struct plugin *plugin, struct settings *out,
                          struct error *error)
{
    settings_init_with(out, plugin);
    if (!point->name) {
        return error_set(error, ERROR_BAD_INPUT, "a point of the job has no name");
    }

    const char *text = point->settings_json ? point->settings_json : "{}";
    json_t *given = json_parse(text, strlen(text), JSON_ALLOW_NUL, error);
    bool ok = given && settings_apply(out, given, error);
    json_decref(given);
    return ok || error_prefix(error, "point %s", point->name);
}

bool point_settings(const Sheaf__Seal *seal, const Sheaf__Point *point, struct settings *out,
                    struct error *error)
{
    struct plugin *plugin = NULL;
    *out = (struct settings){0};
    bool is_read = sealed_plugin_describe(seal->plugin, &plugin, error) &&
                   point_given_settings(point, plugin, out, error);
    plugin_release(plugin);
    if (!is_read) {
        return false;
    }
    if (point->variant >= variant_count(seal)) {
        return error_set(error, ERROR_BAD_INPUT, "point %s: the seal lacks its variant",
                         point->name);
    }

    const Sheaf__Seal *own = variant_at(seal, point->variant);
    bool ok = defaults_apply(own->defaults, point_is_for_chat(own), out, NULL, error) &&
              settings_check(out, error);
    return ok || error_prefix(error, "point %s", point->name);
}
