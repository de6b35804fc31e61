#include "job/prompts/vllm_settings.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/plugin/plugin.h"
#include "decoding/settings/table.h"

struct spelling {
    const char *name;
    const char *setting;

    /* Adds to `out` what the value means. The value is never null. */
    bool (*translate)(const struct spelling *spelling, json_t *value, json_t *out,
                      struct error *error);
};

/* Takes over the value. */
static bool put(json_t *out, const char *setting, json_t *value, struct error *error)
{
    const json_t *earlier = json_object_get(out, setting);
    bool agrees = !earlier || json_equal(earlier, value);
    json_object_set_new(out, setting, value);
    return agrees || error_set(error, ERROR_BAD_SETTING,
                               "%s is given twice, under different names; give one", setting);
}

static bool keep_value(const struct spelling *spelling, json_t *value, json_t *out,
                       struct error *error)
{
    return put(out, spelling->setting, json_incref(value), error);
}

static bool is_number(const json_t *value, double number)
{
    return json_is_number(value) && json_number_value(value) == number;
}

static bool translate_top_k(const struct spelling *spelling, json_t *value, json_t *out,
                            struct error *error)
{
    return is_number(value, -1) ? put(out, spelling->setting, json_integer(0), error)
                                : keep_value(spelling, value, out, error);
}

/* At 0 only the best token is kept. That token has more than this in any vocabulary. */
static const double least_top_p = 1e-9;

static bool translate_top_p(const struct spelling *spelling, json_t *value, json_t *out,
                            struct error *error)
{
    return is_number(value, 0) ? put(out, spelling->setting, json_real(least_top_p), error)
                               : keep_value(spelling, value, out, error);
}

/* -1 means that there is no seed. Any other negative one is taken modulo 2^63. */
static bool translate_seed(const struct spelling *spelling, json_t *value, json_t *out,
                           struct error *error)
{
    json_int_t seed = json_integer_value(value);
    if (seed >= 0) {
        return keep_value(spelling, value, out, error);
    }
    return seed == -1 || put(out, spelling->setting, json_integer(seed + INT64_MAX + 1), error);
}

/* vLLM's is a count of alternatives, where Sheaf's is a switch. */
static bool translate_prompt_logprobs(const struct spelling *spelling, json_t *value, json_t *out,
                                      struct error *error)
{
    if (!json_is_integer(value)) {
        return keep_value(spelling, value, out, error);
    }

    json_int_t count = json_integer_value(value);
    if (count < 0 || count > SETTINGS_MAX_LOGPROBS) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s must be true, false or a count from 0 to %d, not %lld", spelling->name,
                         SETTINGS_MAX_LOGPROBS, count);
    }
    return put(out, spelling->setting, json_true(), error) &&
           put(out, "prompt_top_logprobs", json_integer(count), error);
}

static bool translate_structure(const char *kind, json_t *value, json_t *out, struct error *error)
{
    static const char *const settings[][2] = {
        {"json", "json_schema"}, {"regex", "regex"}, {"choice", "choice"}, {"grammar", "grammar"}};
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        if (strcmp(kind, settings[i][0]) == 0) {
            return put(out, settings[i][1], json_incref(value), error);
        }
    }

    if (strcmp(kind, "json_object") == 0 && json_is_true(value)) {
        return put(out, "json_schema", json_pack("{ss}", "type", "object"), error);
    }
    return error_set(error, ERROR_BAD_SETTING,
                     "%s is not supported; give json, json_object, regex, choice or grammar", kind);
}

static bool translate_structured_outputs(const struct spelling *spelling, json_t *value,
                                         json_t *out, struct error *error)
{
    if (!json_is_object(value)) {
        return error_set(error, ERROR_BAD_SETTING,
                         "%s must be an object, such as {\"choice\": [\"yes\", \"no\"]}",
                         spelling->name);
    }

    const char *kind = NULL;
    json_t *member = NULL;
    json_object_foreach (value, kind, member) {
        bool is_off = json_is_null(member) || json_is_false(member);
        if (!is_off && !translate_structure(kind, member, out, error)) {
            return error_prefix(error, "%s", spelling->name);
        }
    }
    return true;
}

static const struct spelling spellings[] = {
    {"top_k", "top_k", translate_top_k},
    {"top_p", "top_p", translate_top_p},
    {"seed", "seed", translate_seed},
    {"prompt_logprobs", "prompt_logprobs", translate_prompt_logprobs},
    {"structured_outputs", NULL, translate_structured_outputs},
    {"guided_choice", "choice", keep_value},
    {"guided_json", "json_schema", keep_value},
    {"guided_regex", "regex", keep_value},
    {"guided_grammar", "grammar", keep_value},
};

static const struct spelling *find_spelling(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
        if (strcmp(spellings[i].name, name) == 0) {
            return &spellings[i];
        }
    }
    return NULL;
}

bool vllm_settings_has(const char *name)
{
    return find_spelling(name) != NULL;
}

static bool translate_member(const struct plugin *plugin, const char *name, json_t *value,
                             json_t *out, struct error *error)
{
    const struct spelling *spelling = find_spelling(name);
    if (!json_is_null(value)) {
        return spelling ? spelling->translate(spelling, value, out, error)
                        : put(out, name, json_incref(value), error);
    }

    /* Null gives no value, but a misspelt name must still be refused. */
    if (!spelling && !plugin_setting_find(plugin, name)) {
        json_object_set(out, name, value);
    }
    return true;
}

json_t *vllm_settings_translate(const struct plugin *plugin, json_t *given, struct error *error)
{
    json_t *out = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (given, name, value) {
        if (!translate_member(plugin, name, value, out, error)) {
            json_decref(out);
            return NULL;
        }
    }
    return out;
}
