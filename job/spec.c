#include "job/spec.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "decoding/settings/settings.h"
#include "job/models/model_roles.h"
#include "job/path.h"
#include "job/points/sweep_value.h"
#include "job/prompts/files/dataset_address.h"
#include "job/prompts/row_field.h"
#include "job/prompts/template.h"
#include "model/backend/registry.h"
#include "proto/framing.h"
#include "text/chat/chat_template.h"

static const char default_backend[] = "native";
static const char default_precision[] = "f32";

/* A key of a job that is not a setting. */
struct job_key {
    const char *name;
    bool (*check)(const json_t *value, struct error *error); /* may be NULL */

    /* Returns the new value to keep in place of the one given. Without it, a copy is kept. */
    json_t *(*convert)(const json_t *value, const char *folder, struct error *error);
};

static bool check_text(const json_t *value, struct error *error)
{
    return json_is_string(value) ||
           error_set(error, ERROR_BAD_INPUT, "expected text in double quotes");
}

static bool check_name(const json_t *value, struct error *error)
{
    if (json_is_string(value) && json_string_length(value) == 0) {
        return error_set(error, ERROR_BAD_INPUT, "the value is empty");
    }
    return check_text(value, error);
}

static bool check_switch(const json_t *value, struct error *error)
{
    return json_is_boolean(value) || error_set(error, ERROR_BAD_INPUT, "expected true or false");
}

static bool check_count(const json_t *value, struct error *error)
{
    return json_integer_value(value) >= 1 ||
           error_set(error, ERROR_BAD_INPUT, "expected a whole number, 1 or more");
}

static bool check_backend(const json_t *value, struct error *error)
{
    return check_text(value, error) &&
           backend_find(json_string_value(value), default_precision, error);
}

static bool check_template(const json_t *value, struct error *error)
{
    struct prompt_template pattern = {0};
    bool ok = check_text(value, error) && template_parse(json_string_value(value), &pattern, error);
    template_free(&pattern);
    return ok;
}

/* After a slash, iconv takes options that would drop text. */
static bool check_encoding(const json_t *value, struct error *error)
{
    return check_name(value, error) &&
           (!strchr(json_string_value(value), '/') ||
            error_set(error, ERROR_BAD_INPUT, "expected a name alone, such as windows-1252"));
}

/* The rest is left to job_spec_check, because flags may still change the sweep. */
static bool check_sweep(const json_t *value, struct error *error)
{
    return json_is_object(value) ||
           error_set(error, ERROR_BAD_INPUT,
                     "expected a group, as in  sweep = { grid = { seed = [1, 2]; }; };");
}

/* Only what the user wrote may name code, and that goes through job/plugin/spec_plugin.h. */
static bool refuse_plugin(const json_t *value, struct error *error)
{
    (void)value;
    return error_set(error, ERROR_BAD_INPUT, "it cannot be given here");
}

/* Takes over the path. */
static json_t *keep_path(char *path, struct error *error)
{
    json_t *kept = json_string(path);
    if (!kept) {
        error_set(error, ERROR_BAD_INPUT, "the path %s is not valid UTF-8", path);
    }
    free(path);
    return kept;
}

static json_t *convert_path(const json_t *value, const char *folder, struct error *error)
{
    return keep_path(path_resolve(json_string_value(value), folder), error);
}

static json_t *convert_prompts_name(const json_t *value, const char *folder, struct error *error)
{
    if (!check_name(value, error)) {
        return NULL;
    }
    const char *name = json_string_value(value);
    bool is_path = strcmp(name, "-") != 0 && !dataset_address_is(name);
    return convert_path(value, is_path ? folder : NULL, error);
}

/* One name, or a list of them. A list of one is kept as that name. */
static json_t *convert_prompts(const json_t *value, const char *folder, struct error *error)
{
    size_t count = json_array_size(value);
    if (count <= 1) {
        return convert_prompts_name(count == 1 ? json_array_get(value, 0) : value, folder, error);
    }

    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *name = convert_prompts_name(json_array_get(value, i), folder, error);
        if (!name) {
            json_decref(names);
            return NULL;
        }
        json_array_append_new(names, name);
    }
    return names;
}

static json_t *convert_model(const json_t *value, const char *folder, struct error *error)
{
    return keep_path(path_resolve_model(json_string_value(value), folder), error);
}

/* An object, or its JSON as text. */
static json_t *convert_kwargs(const json_t *value, const char *folder, struct error *error)
{
    (void)folder;
    const char *text = json_string_value(value);
    size_t flags = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES;
    json_t *kwargs = text ? json_parse(text, strlen(text), flags, error) : json_deep_copy(value);
    if (kwargs && !chat_template_check_kwargs(kwargs, error)) {
        json_decref(kwargs);
        return NULL;
    }
    return kwargs;
}

/* A list of them, or one alone. */
static json_t *convert_fields(const json_t *value, const char *folder, struct error *error)
{
    (void)folder;
    json_t *names = json_is_array(value) ? json_deep_copy(value) : json_pack("[O]", value);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (!check_text(name, error) || !row_field_check_optional(json_string_value(name), error)) {
            json_decref(names);
            return NULL;
        }
    }
    return names;
}

/* A second model's name reaches results, so it must not depend on the working folder. */
static json_t *settle_model(const char *name, const char *folder, struct error *error)
{
    if (!path_check_model(name, folder, error)) {
        return NULL;
    }

    char *location = path_resolve_model(name, folder);
    json_t *kept = keep_path(path_settle_model(location), error);
    free(location);
    return kept;
}

static json_t *convert_sweep(const json_t *value, const char *folder, struct error *error)
{
    json_t *sweep = json_deep_copy(value);
    json_t *names = sweep_model_names(sweep);
    for (size_t i = 0; sweep && i < json_array_size(names); i++) {
        json_t *name = json_array_get(names, i);
        json_t *settled = settle_model(json_string_value(name), folder, error);
        if (settled) {
            json_string_set(name, json_string_value(settled));
            json_decref(settled);
        } else {
            json_decref(sweep);
            sweep = NULL;
        }
    }
    json_decref(names);
    return sweep;
}

static const struct job_key job_keys[] = {
    {"model", check_name, convert_model},
    {"prompts", NULL, convert_prompts},
    {"prompt", check_text, NULL},
    {"out", check_name, convert_path},
    {"limit", check_count, NULL},
    {"backend", check_backend, NULL},
    {"precision", check_name, NULL},
    {"prompts_format", check_name, NULL},
    {"encoding", check_encoding, NULL},
    {"template", check_template, NULL},
    {"prompt_field", check_name, NULL},
    {"messages_field", check_name, NULL},
    {"id_field", check_name, NULL},
    {"reference_field", check_name, NULL},
    {"use_field", NULL, convert_fields},
    {"sweep", check_sweep, convert_sweep},
    {"plugin", refuse_plugin, NULL},
    {"chat", check_switch, NULL},
    {"system", check_text, NULL},
    {"chat_template", check_name, NULL},
    {"chat_template_kwargs", NULL, convert_kwargs},
    {"continue_final_message", check_switch, NULL},
    {"parse_special_tokens", check_switch, NULL},
};

static const char *text_or(const struct job_spec *spec, const char *key, const char *fallback)
{
    const json_t *value = json_object_get(spec->keys, key);
    return value ? json_string_value(value) : fallback;
}

static void refresh_fields(struct job_spec *spec)
{
    spec->model = text_or(spec, "model", NULL);
    spec->prompts = job_spec_prompts_at(spec, 0);
    spec->prompt = text_or(spec, "prompt", NULL);
    spec->prompts_format = text_or(spec, "prompts_format", NULL);
    spec->encoding = text_or(spec, "encoding", NULL);
    spec->template_text = text_or(spec, "template", NULL);
    spec->prompt_field = text_or(spec, "prompt_field", NULL);
    spec->messages_field = text_or(spec, "messages_field", NULL);
    spec->id_field = text_or(spec, "id_field", NULL);
    spec->reference_field = text_or(spec, "reference_field", NULL);
    spec->use_fields = json_object_get(spec->keys, "use_field");
    spec->out = text_or(spec, "out", NULL);
    spec->backend = text_or(spec, "backend", default_backend);
    spec->precision = text_or(spec, "precision", default_precision);

    spec->system = text_or(spec, "system", NULL);
    spec->asks_for_chat = spec->system || json_is_true(json_object_get(spec->keys, "chat"));
    spec->forbids_chat = json_is_false(json_object_get(spec->keys, "chat"));
    spec->chat_template = text_or(spec, "chat_template", NULL);
    spec->continue_final_message =
        json_is_true(json_object_get(spec->keys, "continue_final_message"));
    spec->parse_special_tokens = json_is_true(json_object_get(spec->keys, "parse_special_tokens"));
    spec->chat_template_kwargs = json_object_get(spec->keys, "chat_template_kwargs");

    const json_t *limit = json_object_get(spec->keys, "limit");
    spec->limit = limit ? (uint64_t)json_integer_value(limit) : JOB_NO_LIMIT;
}

struct job_spec *job_spec_create(void)
{
    struct job_spec *spec = memory_allocate(1, sizeof *spec);
    spec->keys = json_object();
    spec->settings = json_object();
    spec->places = json_object();
    refresh_fields(spec);
    return spec;
}

void job_spec_free(struct job_spec *spec)
{
    if (spec) {
        plugin_release(spec->plugin);
        sheaf__sealed_plugin__free_unpacked(spec->sealed_plugin, NULL);
        json_decref(spec->keys);
        json_decref(spec->settings);
        json_decref(spec->places);
        free(spec);
    }
}

struct job_spec *job_spec_vary(const struct job_spec *spec, json_t *changes)
{
    struct job_spec *varied = memory_copy(spec, sizeof *spec);
    varied->keys = json_copy(spec->keys);
    varied->settings = json_copy(spec->settings);
    varied->places = json_copy(spec->places);
    if (spec->plugin) {
        varied->plugin = plugin_retain(spec->plugin);
        varied->sealed_plugin = framing_copy(&spec->sealed_plugin->base);
    }

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (changes, key, value) {
        json_object_del(varied->keys, key);
        if (!json_is_null(value)) {
            json_object_set(varied->keys, key, value);
        }
    }
    refresh_fields(varied);
    return varied;
}

static bool set_key(struct job_spec *spec, const struct job_key *key, const json_t *value,
                    const char *folder, struct error *error)
{
    json_t *kept = NULL;
    if (!key->check || key->check(value, error)) {
        kept = key->convert ? key->convert(value, folder, error) : json_deep_copy(value);
    }
    if (!kept) {
        return error_prefix(error, "%s", key->name);
    }
    json_object_set_new(spec->keys, key->name, kept);
    refresh_fields(spec);
    return true;
}

static bool set_setting(struct job_spec *spec, const char *name, const json_t *value,
                        const char *folder, struct error *error)
{
    struct settings scratch;
    settings_init_with(&scratch, spec->plugin);
    bool ok = settings_set(&scratch, name, value, error);
    settings_free(&scratch);
    if (!ok) {
        return false;
    }

    const char *location = model_roles_location(name, value);
    json_t *kept = location ? settle_model(location, folder, error) : json_deep_copy(value);
    if (!kept) {
        return error_prefix(error, "%s", name);
    }
    json_object_set_new(spec->settings, name, kept);
    return true;
}

bool job_spec_set(struct job_spec *spec, const char *key, const json_t *value, const char *folder,
                  struct error *error)
{
    json_object_del(spec->places, key);
    if (plugin_setting_find(spec->plugin, key)) {
        return set_setting(spec, key, value, folder, error);
    }

    struct suggestion suggestion = suggest_start(key);
    for (size_t i = 0; i < ARRAY_LENGTH(job_keys); i++) {
        if (strcmp(job_keys[i].name, key) == 0) {
            return set_key(spec, &job_keys[i], value, folder, error);
        }
        suggest_offer(&suggestion, job_keys[i].name);
    }
    for (size_t i = 0; i < plugin_setting_count(spec->plugin); i++) {
        suggest_offer(&suggestion, plugin_setting_at(spec->plugin, i)->name);
    }
    return suggest_fail(&suggestion, "setting", ERROR_BAD_SETTING, error);
}

bool job_spec_set_axis(struct job_spec *spec, const char *setting, json_t *values,
                       const char *place, struct error *error)
{
    json_t *given = json_pack("{s{sO}}", "grid", setting, values);
    json_t *kept = convert_sweep(given, NULL, error);
    json_decref(given);
    if (!kept) {
        return false;
    }

    json_t *addition = json_pack("{so}", "sweep", kept);
    json_object_update_recursive(spec->keys, addition);
    json_decref(addition);
    if (!job_spec_is_key(setting) || sweep_varies_key(setting)) {
        job_spec_unset(spec, setting);
    }
    json_object_del(spec->places, "sweep");

    char *path = memory_format("sweep.grid.%s", setting);
    json_object_set_new(spec->places, path, json_string(place));
    free(path);
    return true;
}

void job_spec_note_places(struct job_spec *spec, json_t *places)
{
    json_object_update(spec->places, places);
}

bool job_spec_is_key(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(job_keys); i++) {
        if (strcmp(job_keys[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

bool job_spec_names(const struct job_spec *spec, const char *setting)
{
    return json_object_get(spec->settings, setting) || json_object_get(spec->keys, setting) ||
           sweep_names(json_object_get(spec->keys, "sweep"), setting);
}

void job_spec_unset(struct job_spec *spec, const char *key)
{
    json_object_del(spec->keys, key);
    json_object_del(spec->settings, key);
    refresh_fields(spec);
}

const char *job_spec_prompts_at(const struct job_spec *spec, size_t index)
{
    const json_t *names = json_object_get(spec->keys, "prompts");
    if (json_is_array(names)) {
        return json_string_value(json_array_get(names, index));
    }
    return index == 0 ? json_string_value(names) : NULL;
}

const char *job_spec_source(const struct job_spec *spec)
{
    if (!spec->prompts) {
        return "--prompt";
    }
    if (job_spec_prompts_at(spec, 1)) {
        return "--prompts";
    }
    return strcmp(spec->prompts, "-") == 0 ? "standard input" : spec->prompts;
}
