#include "job/spec.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "decoding/settings/settings.h"
#include "job/models/model_roles.h"
#include "job/path.h"
#include "job/points/sweep.h"
#include "job/prompts/row_field.h"
#include "job/prompts/template.h"
#include "model/backend/registry.h"
#include "text/chat/chat_template.h"

static const char default_backend[] = "native";
static const char default_precision[] = "f32";

/* A key of a job that is not a setting. */
struct job_key {
    const char *name;
    /* Checks a value, and returns a new one to keep. */
    json_t *(*accept)(const json_t *value, const char *folder, struct error *error);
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

static json_t *accept_text(const json_t *value, const char *folder, struct error *error)
{
    (void)folder;
    return check_text(value, error) ? json_deep_copy(value) : NULL;
}

static json_t *accept_name(const json_t *value, const char *folder, struct error *error)
{
    (void)folder;
    return check_name(value, error) ? json_deep_copy(value) : NULL;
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

static json_t *accept_path(const json_t *value, const char *folder, struct error *error)
{
    if (!check_name(value, error)) {
        return NULL;
    }
    return keep_path(path_resolve(json_string_value(value), folder), error);
}

static json_t *accept_prompts(const json_t *value, const char *folder, struct error *error)
{
    bool is_standard_input = json_is_string(value) && strcmp(json_string_value(value), "-") == 0;
    return accept_path(value, is_standard_input ? NULL : folder, error);
}

static json_t *accept_model(const json_t *value, const char *folder, struct error *error)
{
    if (!check_name(value, error)) {
        return NULL;
    }
    return keep_path(path_resolve_model(json_string_value(value), folder), error);
}

static json_t *accept_backend(const json_t *value, const char *folder, struct error *error)
{
    if (json_is_string(value) &&
        !backend_find(json_string_value(value), default_precision, error)) {
        return NULL;
    }
    return accept_text(value, folder, error);
}

static json_t *accept_template(const json_t *value, const char *folder, struct error *error)
{
    struct prompt_template pattern = {0};
    bool ok = check_text(value, error) && template_parse(json_string_value(value), &pattern, error);
    template_free(&pattern);
    return ok ? accept_text(value, folder, error) : NULL;
}

static json_t *accept_switch(const json_t *value, const char *folder, struct error *error)
{
    (void)folder;
    if (!json_is_boolean(value)) {
        error_set(error, ERROR_BAD_INPUT, "expected true or false");
        return NULL;
    }
    return json_deep_copy(value);
}

/* An object, or its JSON as text. */
static json_t *accept_kwargs(const json_t *value, const char *folder, struct error *error)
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
static json_t *accept_fields(const json_t *value, const char *folder, struct error *error)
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

static json_t *accept_count(const json_t *value, const char *folder, struct error *error)
{
    (void)folder;
    if (!json_is_integer(value) || json_integer_value(value) < 1) {
        error_set(error, ERROR_BAD_INPUT, "expected a whole number, 1 or more");
        return NULL;
    }
    return json_deep_copy(value);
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

/* The rest is checked by job_spec_check, once flags have had their say. */
static json_t *accept_sweep(const json_t *value, const char *folder, struct error *error)
{
    if (!json_is_object(value)) {
        error_set(error, ERROR_BAD_INPUT,
                  "expected a group, as in  sweep = { grid = { seed = [1, 2]; }; };");
        return NULL;
    }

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
    {"model", accept_model},
    {"prompts", accept_prompts},
    {"prompt", accept_text},
    {"out", accept_path},
    {"limit", accept_count},
    {"backend", accept_backend},
    {"precision", accept_name},
    {"prompts_format", accept_name},
    {"template", accept_template},
    {"prompt_field", accept_name},
    {"id_field", accept_name},
    {"use_field", accept_fields},
    {"sweep", accept_sweep},
    {"chat", accept_switch},
    {"system", accept_text},
    {"chat_template", accept_name},
    {"chat_template_kwargs", accept_kwargs},
    {"continue_final_message", accept_switch},
    {"parse_special_tokens", accept_switch},
};

static const char *text_or(const struct job_spec *spec, const char *key, const char *fallback)
{
    const json_t *value = json_object_get(spec->keys, key);
    return value ? json_string_value(value) : fallback;
}

static void refresh_fields(struct job_spec *spec)
{
    spec->model = text_or(spec, "model", NULL);
    spec->prompts = text_or(spec, "prompts", NULL);
    spec->prompt = text_or(spec, "prompt", NULL);
    spec->prompts_format = text_or(spec, "prompts_format", NULL);
    spec->template_text = text_or(spec, "template", NULL);
    spec->prompt_field = text_or(spec, "prompt_field", NULL);
    spec->id_field = text_or(spec, "id_field", NULL);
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
        json_decref(spec->keys);
        json_decref(spec->settings);
        json_decref(spec->places);
        free(spec);
    }
}

static bool set_key(struct job_spec *spec, const struct job_key *key, const json_t *value,
                    const char *folder, struct error *error)
{
    json_t *kept = key->accept(value, folder, error);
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
    struct settings trial;
    settings_init(&trial);
    bool ok = settings_set(&trial, name, value, error);
    settings_free(&trial);
    if (!ok) {
        return false;
    }

    bool names_model = model_roles_is_setting(name) && json_is_string(value);
    json_t *kept =
        names_model ? settle_model(json_string_value(value), folder, error) : json_deep_copy(value);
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
    if (setting_find(key)) {
        return set_setting(spec, key, value, folder, error);
    }

    struct suggestion suggestion = suggest_start(key);
    for (size_t i = 0; i < ARRAY_LENGTH(job_keys); i++) {
        if (strcmp(job_keys[i].name, key) == 0) {
            return set_key(spec, &job_keys[i], value, folder, error);
        }
        suggest_offer(&suggestion, job_keys[i].name);
    }
    for (size_t i = 0; i < setting_count(); i++) {
        suggest_offer(&suggestion, setting_at(i)->name);
    }
    return suggest_fail(&suggestion, "setting", ERROR_BAD_SETTING, error);
}

bool job_spec_set_axis(struct job_spec *spec, const char *setting, json_t *values,
                       const char *place, struct error *error)
{
    json_t *given = json_pack("{s{sO}}", "grid", setting, values);
    json_t *kept = accept_sweep(given, NULL, error);
    json_decref(given);
    if (!kept) {
        return false;
    }

    json_t *addition = json_pack("{so}", "sweep", kept);
    json_object_update_recursive(spec->keys, addition);
    json_decref(addition);
    json_object_del(spec->settings, setting);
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

void job_spec_unset(struct job_spec *spec, const char *key)
{
    json_object_del(spec->keys, key);
    json_object_del(spec->settings, key);
    refresh_fields(spec);
}

bool job_spec_check(const struct job_spec *spec, struct error *error)
{
    if (!spec->model) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has no model; give one, such as --model openai-community/gpt2");
    }
    if (!spec->prompts && !spec->prompt) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has no prompts; give --prompts FILE or --prompt TEXT");
    }
    if (spec->prompts && spec->prompt) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has both prompts and prompt; give only one");
    }
    if (spec->template_text && spec->prompt_field) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job has both template and prompt_field; give only one");
    }
    if (spec->use_fields && !spec->template_text && !spec->prompt_field) {
        return error_set(error, ERROR_BAD_INPUT,
                         "use_field has no effect without template or prompt_field");
    }
    if (spec->system && spec->forbids_chat) {
        return error_set(error, ERROR_BAD_INPUT, "system needs chat, which the job turns off");
    }
    return backend_find(spec->backend, spec->precision, error) && sweep_check(spec, error);
}

const char *job_spec_source(const struct job_spec *spec)
{
    if (!spec->prompts) {
        return "--prompt";
    }
    return strcmp(spec->prompts, "-") == 0 ? "standard input" : spec->prompts;
}
