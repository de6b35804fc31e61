#include "cli/display/defaults_display.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "cli/display/terminal.h"
#include "job/defaults.h"
#include "job/plugin/sealed_plugin.h"
#include "job/points/point.h"
#include "job/resume.h"
#include "job/variant.h"

enum {
    SHOWN_VALUE_BYTES = 24
};

/* Notes the baselines that a user would ask about, where no default has replaced them. */
static void note_baselines(const struct settings *settings, bool is_chat, json_t *sources)
{
    if (!settings_is_given(settings, setting_index("temperature")) &&
        !settings_are_deterministic(settings)) {
        json_object_set_new(sources, "temperature", json_string("Sheaf's default"));
    }
    if (!settings_is_given(settings, setting_index("max_tokens"))) {
        bool is_raw =
            !is_chat && !settings->ignore_eos && settings->truncate_prompt == TRUNCATE_ERROR;
        json_object_set_new(
            sources, "max_tokens",
            json_string(is_raw ? "Sheaf's default for a raw prompt"
                               : "Sheaf's default with truncate_prompt or ignore_eos"));
    }
}

/* `by_source` has, for each source, an object whose keys are "NAME VALUE". */
static void add_point(const Sheaf__Seal *seal, const Sheaf__Point *point,
                      struct row_variant variant, json_t *by_source)
{
    struct error ignored;
    struct settings settings;
    struct plugin *plugin = NULL;
    sealed_plugin_describe(seal->plugin, &plugin, &ignored);
    json_t *sources = json_object();
    json_t *overrides =
        json_loads(variant.settings_json ? variant.settings_json : "{}", JSON_ALLOW_NUL, NULL);
    if (point_given_settings(point, plugin, &settings, &ignored) &&
        settings_apply(&settings, overrides, &ignored) &&
        defaults_apply(variant_at(seal, point->variant)->defaults, variant.is_conversation,
                       &settings, sources, &ignored)) {
        note_baselines(&settings, variant.is_conversation, sources);
    }
    json_decref(overrides);
    plugin_release(plugin);

    json_t *values = settings_resolved_json(&settings);
    const char *name = NULL;
    json_t *source = NULL;
    json_object_foreach (sources, name, source) {
        struct buffer phrase = {0};
        buffer_append_format(&phrase, "%s ", name);
        json_append(&phrase, json_object_get(values, name));
        json_object_update_missing_new(by_source, json_pack("{s{}}", json_string_value(source)));
        json_object_set_new(json_object_get(by_source, json_string_value(source)), phrase.data,
                            json_null());
        buffer_free(&phrase);
    }
    json_decref(values);
    json_decref(sources);
    settings_free(&settings);
}

static json_t *describe_source(const char *source, json_t *phrases)
{
    struct buffer text = {0};
    const char *phrase = NULL;
    json_t *unused = NULL;
    json_object_foreach (phrases, phrase, unused) {
        buffer_append_format(&text, "%s%s", text.size > 0 ? ", " : "", phrase);
    }
    json_t *described = json_sprintf("%s (%s)", text.data, source);
    buffer_free(&text);
    return described;
}

static void add_chat(const Sheaf__Chat *chat, const struct row_stats *stats, json_t *list)
{
    if (!chat || !chat->reason || chat->is_undecided || stats->prompt_count == 0) {
        return;
    }

    uint64_t raw_count = stats->raw_prompt_count;
    if (chat->wraps_prompts && raw_count > 0) {
        json_array_append_new(list, json_sprintf("chat on (%s), but %" PRIu64 " of %" PRIu64
                                                 " prompts stay raw",
                                                 chat->reason, raw_count, stats->prompt_count));
    } else {
        json_array_append_new(
            list, json_sprintf("chat %s (%s)", chat->wraps_prompts ? "on" : "off", chat->reason));
    }
}

static void add_chat_of_models(const Sheaf__Seal *job, json_t *list)
{
    for (size_t i = 0; i < variant_count(job); i++) {
        const Sheaf__Seal *seal = variant_at(job, i);
        const Sheaf__Chat *chat = seal->chat;
        if (chat && chat->reason && !chat->is_undecided) {
            json_array_append_new(
                list,
                json_sprintf("chat %s for %s (%s)", chat->wraps_prompts ? "on" : "off",
                             model_roles_label(sealed_model_of_job(seal)->name), chat->reason));
        }
    }
}

json_t *defaults_display_list(const Sheaf__JobHeader *header, const struct row_stats *stats)
{
    const struct row_stats usual = {
        .variants = {{.is_conversation = point_is_for_chat(header->seal)}},
        .variant_count = 1,
        .prompt_count = 1,
    };
    stats = stats ? stats : &usual;

    json_t *list = json_array();
    if (header->seal->n_variants == 0) {
        add_chat(header->seal->chat, stats, list);
    } else if (stats->prompt_count > 0) {
        add_chat_of_models(header->seal, list);
    }

    json_t *by_source = json_object();
    for (size_t i = 0; i < header->n_points; i++) {
        const Sheaf__Seal *seal = variant_at(header->seal, header->points[i]->variant);
        for (size_t j = 0; j < stats->variant_count; j++) {
            /* The rows were counted under the first variant. */
            struct row_variant rows = stats->variants[j];
            if (stats->prompt_count > 0 &&
                point_is_for_chat(seal) != point_is_for_chat(header->seal)) {
                rows.is_conversation = point_is_for_chat(seal);
            }
            add_point(header->seal, header->points[i], rows, by_source);
        }
    }

    const char *source = NULL;
    json_t *phrases = NULL;
    json_object_foreach (by_source, source, phrases) {
        json_array_append_new(list, describe_source(source, phrases));
    }
    json_decref(by_source);
    return list;
}

static void list_stored(const struct job_spec *spec, json_t *values, struct buffer *out)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (values, key, value) {
        if (!job_resume_filled(spec, key)) {
            continue;
        }

        /* Its rows are the stored ones, whatever is in that file now. */
        if (strcmp(key, "prompts") == 0 && spec->has_stored_rows) {
            buffer_append_format(out, "%sits rows", out->size > 0 ? ", " : "");
        } else {
            char *text = json_to_text(value);
            bool is_shown = strlen(text) <= SHOWN_VALUE_BYTES || strcmp(key, "model") == 0;
            buffer_append_format(out, "%s%s%s%s", out->size > 0 ? ", " : "", key,
                                 is_shown ? " " : "", is_shown ? text : "");
            free(text);
        }
    }
}

void defaults_display_say(const Sheaf__JobHeader *header, const struct job_spec *spec,
                          const struct row_stats *stats)
{
    struct buffer line = {0};
    list_stored(spec, spec->keys, &line);
    list_stored(spec, spec->settings, &line);
    if (line.size > 0) {
        terminal_say("from the stored job: %s", line.data);
    }

    buffer_truncate(&line, 0);
    json_t *list = defaults_display_list(header, stats);
    for (size_t i = 0; i < json_array_size(list); i++) {
        buffer_append_format(&line, "%s%s", i > 0 ? "; " : "",
                             json_string_value(json_array_get(list, i)));
    }
    if (line.size > 0) {
        terminal_say("defaults: %s", line.data);
    }
    json_decref(list);
    buffer_free(&line);
}
