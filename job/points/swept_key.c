#include "job/points/swept_key.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "decoding/plugin/plugin.h"
#include "job/points/point_name.h"
#include "job/points/sweep_value.h"
#include "job/prompts/template.h"

static json_t *note_slots(const void *slots, const char *key, json_t *value, struct error *error)
{
    (void)key;
    (void)error;
    const json_t *text = sweep_text_of(value);
    if (text) {
        free(template_fill(json_string_value(text), NULL, (json_t *)slots));
    }
    return json_incref(value);
}

json_t *swept_key_variables(const struct job_spec *spec)
{
    struct error ignored;
    json_t *slots = json_object();
    json_t *sweep = json_deep_copy(json_object_get(spec->keys, "sweep"));
    sweep_map_values(sweep, "template", note_slots, slots, &ignored);
    json_decref(sweep);
    if (spec->template_text) {
        free(template_fill(spec->template_text, NULL, slots));
    }

    const char *name = NULL;
    json_t *unused = NULL;
    void *next = NULL;
    json_object_foreach_safe (slots, next, name, unused) {
        if (plugin_setting_find(spec->plugin, name) || job_spec_is_key(name)) {
            json_object_del(slots, name);
        }
    }
    return slots;
}

static bool check_no_nul(const char *name, const json_t *text, struct error *error)
{
    return !json_is_string(text) || strlen(json_string_value(text)) == json_string_length(text) ||
           error_set(error, ERROR_BAD_INPUT, "%s: the text holds a NUL character", name);
}

/* As with a row's field, null is no text, and any other value is its JSON. */
static json_t *normalize_variable(const char *name, json_t *value, struct error *error)
{
    if (json_is_string(value)) {
        return check_no_nul(name, value, error) ? json_incref(value) : NULL;
    }

    char *spelled = json_to_text(value);
    json_t *text = json_string(json_is_null(value) ? "" : spelled);
    free(spelled);
    return text;
}

/* As the job would keep it, if it were the job's own. */
static json_t *check_as_key(const char *name, const json_t *value, struct error *error)
{
    struct job_spec *scratch = job_spec_create();
    bool ok = check_no_nul(name, value, error) && job_spec_set(scratch, name, value, NULL, error);
    json_t *kept = ok ? json_incref(json_object_get(scratch->keys, name)) : NULL;
    job_spec_free(scratch);
    return kept;
}

/* Every text gets a name. */
static json_t *normalize_text(const char *name, json_t *value, struct error *error)
{
    const json_t *text = sweep_text_of(value);
    json_t *kept = check_as_key(name, text ? text : value, error);
    if (!kept) {
        return NULL;
    }

    json_t *label = text == value ? point_name_of_text(text)
                                  : json_string(json_object_iter_key(json_object_iter(value)));
    json_t *named = json_pack("{so}", json_string_value(label), kept);
    json_decref(label);
    return named;
}

json_t *swept_key_normalize(const char *name, json_t *value, struct error *error)
{
    if (!sweep_varies_key(name)) {
        return normalize_variable(name, value, error);
    }

    const json_t *text = sweep_key_has_texts(name) ? sweep_text_of(value) : value;
    if (!sweep_is_off(text) && !json_is_null(value)) {
        return sweep_key_has_texts(name) ? normalize_text(name, value, error)
                                         : check_as_key(name, value, error);
    }

    if (strcmp(name, "chat") == 0) {
        return json_false();
    }
    if (strcmp(name, "model") == 0 || strcmp(name, "template") == 0) {
        error_set(error, ERROR_BAD_INPUT, "%s cannot be off%s", name,
                  sweep_key_has_texts(name) ? "; for a row's prompt as it is, write {prompt}" : "");
        return NULL;
    }
    return json_null();
}

json_t *swept_key_value(const char *name, json_t *normal)
{
    return sweep_key_has_texts(name) && json_is_object(normal) ? sweep_text_of(normal) : normal;
}

json_t *swept_key_label(const char *name, json_t *normal, const json_t *axis)
{
    if (strcmp(name, "model") == 0) {
        return json_string(point_name_of_model(json_string_value(normal), axis));
    }
    if (sweep_key_has_texts(name) && json_is_object(normal)) {
        return json_string(json_object_iter_key(json_object_iter(normal)));
    }
    return json_is_string(normal) ? point_name_of_text(normal) : json_incref(normal);
}
