#include "job/defaults.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/models/thinking.h"
#include "model/generation_config.h"

Sheaf__Defaults *defaults_create(void)
{
    Sheaf__Defaults *defaults = memory_allocate(1, sizeof *defaults);
    sheaf__defaults__init(defaults);
    defaults->choice_json = memory_copy_string("{\"temperature\":0}");
    defaults->open_ended_json = memory_copy_string("{\"max_tokens\":8192}");
    defaults->mirostat_json = memory_copy_string("{\"mirostat_surprise\":\"before\"}");
    defaults->has_follows_tokenizer_class = true;
    defaults->follows_tokenizer_class = true;
    return defaults;
}

static bool add_sampling(Sheaf__Defaults *defaults, const json_t *sampling, struct error *error)
{
    struct settings settings;
    settings_init(&settings);
    bool ok = settings_apply(&settings, sampling, error) ||
              error_prefix(error, "the model's sampling settings");

    json_t *changed = settings_changed_json(&settings);
    defaults->sampling_json = json_object_size(changed) > 0 ? json_to_text(changed) : NULL;
    json_decref(changed);
    settings_free(&settings);
    return ok;
}

/* Hands over, once each, the ids that the model can produce and that `known` lacks. */
static int32_t *keep_ids(const struct token_list *ids, const struct token_list *known,
                         size_t vocabulary_size, size_t *count)
{
    struct token_list kept = {0};
    for (size_t i = 0; i < ids->count; i++) {
        token_id id = ids->ids[i];
        if ((size_t)id < vocabulary_size && !token_list_contains(&kept, id) &&
            !token_list_contains(known, id)) {
            token_list_push(&kept, id);
        }
    }
    *count = kept.count;
    return kept.ids;
}

static void add_tokenizer_end(const struct job_models *models, struct token_list *end_ids)
{
    const json_t *spelling = json_object_get(models->tokenizer_config.named_tokens, "eos_token");
    size_t size = json_string_length(spelling);
    struct spelled_token token =
        tokenizer_added_token_at(models->tokenizer, json_string_value(spelling), size);
    if (size > 0 && token.size == size) {
        token_list_push(end_ids, token.id);
    }
}

static void add_openings(Sheaf__Defaults *defaults, const json_t *openings)
{
    defaults->n_rendered_openings = json_array_size(openings);
    defaults->rendered_openings = memory_allocate(json_array_size(openings), sizeof(char *));
    for (size_t i = 0; i < json_array_size(openings); i++) {
        defaults->rendered_openings[i] =
            memory_copy_string(json_string_value(json_array_get(openings, i)));
    }
}

bool defaults_add_model(Sheaf__Defaults *defaults, const struct job_models *models,
                        const struct chat_turns *turns, bool *closes_turn, struct error *error)
{
    const struct job_model *model = &models->models[JOB_TARGET_MODEL];
    struct generation_config config;
    bool ok = generation_config_read(model->checkpoint, &config, error) &&
              add_sampling(defaults, config.sampling, error);

    add_tokenizer_end(models, &config.end_ids);
    *closes_turn = false;
    for (size_t i = 0; i < turns->boundary.count; i++) {
        *closes_turn |= token_list_contains(&config.end_ids, turns->boundary.ids[i]);
    }
    if (turns->boundary.count > 0) {
        token_list_push(&config.end_ids, turns->boundary.ids[0]);
    }

    const struct token_list none = {0};
    size_t size = model->shape.vocabulary_size;
    defaults->end_token_ids =
        keep_ids(&config.end_ids, &model->checkpoint->eos_ids, size, &defaults->n_end_token_ids);
    defaults->suppressed_token_ids =
        keep_ids(&config.suppressed_ids, &none, size, &defaults->n_suppressed_token_ids);
    defaults->first_suppressed_token_ids = keep_ids(&config.first_suppressed_ids, &none, size,
                                                    &defaults->n_first_suppressed_token_ids);
    add_openings(defaults, turns->openings);
    defaults->thinking = job_thinking_describe(models->chat_template, models->tokenizer);

    /* A daemon's job ids are hashes of seals, so this is recorded only where it matters. */
    defaults->follows_tokenizer_class = models->tokenizer_config.llama_scheme != NULL;
    defaults->has_follows_tokenizer_class = defaults->follows_tokenizer_class;

    generation_config_free(&config);
    return ok;
}

/* A temperature, a filter or a search, and not a parameter of one or their order. */
static bool chooses_method(const struct setting *setting)
{
    enum setting_group group = setting->group;
    return !setting->needs && strcmp(setting->name, "order") != 0 &&
           (group == SETTING_GROUP_FILTERS || group == SETTING_GROUP_FEEDBACK ||
            group == SETTING_GROUP_BEAMS || group == SETTING_GROUP_CONTRASTIVE_SEARCH ||
            group == SETTING_GROUP_POWER_SAMPLING);
}

void defaults_yield_to_job(Sheaf__Defaults *defaults, const struct job_spec *spec)
{
    for (size_t i = 0; i < plugin_setting_count(spec->plugin); i++) {
        const struct setting *setting = plugin_setting_at(spec->plugin, i);
        if (job_spec_names(spec, setting->name) && chooses_method(setting)) {
            free(defaults->sampling_json);
            defaults->sampling_json = NULL;
        }
    }
}

static bool names_method(const struct settings *settings)
{
    for (size_t i = 0; i < plugin_setting_count(settings->plugin); i++) {
        if (chooses_method(plugin_setting_at(settings->plugin, i)) &&
            settings_is_given(settings, i)) {
            return true;
        }
    }
    return false;
}

/* truncate_prompt makes room for all of max_tokens, and with ignore_eos nothing ends by itself. */
static bool ends_by_itself(const struct settings *settings, bool is_conversation)
{
    bool is_constrained = settings_constraint_count(settings) > 0;
    return (is_conversation || is_constrained) && settings->truncate_prompt == TRUNCATE_ERROR &&
           !settings->ignore_eos;
}

struct layer {
    bool applies;
    const char *json;
    const char *source;
};

static bool apply_layer(struct layer layer, struct settings *settings, json_t *sources,
                        struct error *error)
{
    json_t *values = json_parse(layer.json, strlen(layer.json), 0, error);
    bool ok = values != NULL;

    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (values, name, value) {
        if (ok && !settings_is_given(settings, setting_index(name))) {
            ok = settings_set(settings, name, value, error);
            json_object_set_new(sources, name, sources ? json_string(layer.source) : NULL);
        }
    }
    json_decref(values);
    return ok;
}

bool defaults_apply(const Sheaf__Defaults *defaults, bool is_conversation,
                    struct settings *settings, json_t *sources, struct error *error)
{
    if (!defaults || settings->max_tokens == 0) {
        return true;
    }

    bool is_choice = settings->choice.count > 0;
    bool has_method = names_method(settings);
    const struct layer layers[] = {
        {!has_method && !is_choice, defaults->sampling_json, "the model's own"},
        {!has_method && is_choice, defaults->choice_json, "the likeliest choice"},
        {settings_is_changed(settings, "mirostat"), defaults->mirostat_json,
         "as in Mirostat's paper"},
        {ends_by_itself(settings, is_conversation), defaults->open_ended_json,
         "room to reach the end"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(layers); i++) {
        if (layers[i].applies && layers[i].json &&
            !apply_layer(layers[i], settings, sources, error)) {
            return false;
        }
    }
    return true;
}
