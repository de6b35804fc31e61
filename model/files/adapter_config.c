#include "model/files/adapter_config.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/json.h"
#include "base/json_check.h"
#include "base/memory.h"

enum {
    /* PEFT's, for both "r" and "lora_alpha". */
    DEFAULT_VALUE = 8,
    MATCH_STEP_LIMIT = 10000,
};

/* A number for each module: that of the first pattern that matches its name, or the usual one. */
struct patterns {
    const char *key;
    double usual;
    pcre2_code **codes;
    double *values;
    size_t count;
};

struct adapter_config {
    json_t *object;
    struct patterns ranks;
    struct patterns alphas;
};

/* Any other key is refused, unless its value turns it off. */
static const char *const known_keys[] = {
    /* Those that are read here. */
    "peft_type",
    "task_type",
    "r",
    "lora_alpha",
    "rank_pattern",
    "alpha_pattern",
    "use_rslora",
    "init_lora_weights",
    "modules_to_save",
    "target_parameters",
    "ensure_weight_tying",
    "base_model_name_or_path",
    "revision",

    /* Those that decide which tensors are saved, and so show in the weights. */
    "target_modules",
    "exclude_modules",
    "layers_to_transform",
    "layers_pattern",
    "bias",

    /* Those that do not change what a trained adapter computes. */
    "fan_in_fan_out",
    "lora_dropout",
    "eva_config",
    "inference_mode",
    "auto_mapping",
    "peft_version",
    "runtime_config",
    "megatron_core",
    "qalora_group_size",
    NULL,
};

/* The other ways to start change the base model's weights too. */
static bool is_plain_start(const json_t *start)
{
    return !json_is_string(start) || json_is_text(start, "gaussian") ||
           json_is_text(start, "eva") || json_is_text(start, "orthogonal");
}

static bool refuse_value(const json_t *object, const char *key, const char *reason,
                         struct error *error)
{
    const json_t *value = json_object_get(object, key);
    char *text = json_to_text(value != NULL ? value : json_null());
    error_set(error, ERROR_BAD_INPUT, "\"%s\" is %.60s; %s", key, text, reason);
    free(text);
    return false;
}

static bool check_method(const json_t *object, struct error *error)
{
    if (!json_is_text(json_object_get(object, "peft_type"), "LORA")) {
        return refuse_value(object, "peft_type", "only PEFT's LoRA is supported", error);
    }

    const json_t *task = json_object_get(object, "task_type");
    if (!json_is_off(task) && !json_is_text(task, "CAUSAL_LM")) {
        return refuse_value(object, "task_type", "only CAUSAL_LM is supported", error);
    }

    if (!is_plain_start(json_object_get(object, "init_lora_weights"))) {
        return refuse_value(object, "init_lora_weights",
                            "that is not supported. Convert the adapter to plain LoRA, or merge it "
                            "with PEFT's merge_and_unload",
                            error);
    }

    const char *unknown = json_find_unknown_key(object, known_keys);
    return unknown == NULL ||
           refuse_value(object, unknown,
                        "that is not supported. Merge the adapter with PEFT's merge_and_unload",
                        error);
}

static bool check_types(const json_t *object, struct error *error)
{
    static const char *const switches[] = {"use_rslora", "ensure_weight_tying"};
    for (size_t i = 0; i < ARRAY_LENGTH(switches); i++) {
        const json_t *value = json_object_get(object, switches[i]);
        if (!json_is_off(value) && !json_is_true(value)) {
            return refuse_value(object, switches[i], "expected true or false", error);
        }
    }

    static const char *const lists[] = {"modules_to_save", "target_parameters"};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        const json_t *value = json_object_get(object, lists[i]);
        if (!json_is_off(value) && !json_is_array(value)) {
            return refuse_value(object, lists[i], "expected a list", error);
        }
    }
    return true;
}

/* As in PEFT, a pattern matches a whole name, or all of it after some dot. */
static bool add_pattern(struct patterns *patterns, const char *pattern, const json_t *value,
                        struct error *error)
{
    char *whole = memory_format("(.*\\.)?(%s)$", pattern);
    int code = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)whole, PCRE2_ZERO_TERMINATED, PCRE2_ANCHORED,
                                         &code, &offset, NULL);
    free(whole);

    patterns->codes[patterns->count] = compiled;
    patterns->values[patterns->count++] = json_number_value(value);
    return (compiled != NULL && json_is_number(value)) ||
           error_set(error, ERROR_BAD_INPUT,
                     "\"%s\": \"%.60s\" must be a regular expression, with a number as its value",
                     patterns->key, pattern);
}

static bool read_patterns(json_t *object, const char *usual_key, const char *key,
                          struct patterns *out, struct error *error)
{
    const json_t *usual = json_object_get(object, usual_key);
    if (usual != NULL && !json_is_number(usual)) {
        return refuse_value(object, usual_key, "expected a number", error);
    }

    json_t *given = json_object_get(object, key);
    if (!json_is_off(given) && !json_is_object(given)) {
        return refuse_value(object, key, "expected an object", error);
    }
    if (json_object_size(given) > ADAPTER_MAX_PATTERNS) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" has more than %d patterns", key,
                         ADAPTER_MAX_PATTERNS);
    }

    *out = (struct patterns){
        .key = key,
        .usual = usual != NULL ? json_number_value(usual) : DEFAULT_VALUE,
        .codes = memory_allocate(json_object_size(given), sizeof(pcre2_code *)),
        .values = memory_allocate(json_object_size(given), sizeof *out->values),
    };

    const char *pattern = NULL;
    json_t *value = NULL;
    json_object_foreach (given, pattern, value) {
        if (!add_pattern(out, pattern, value, error)) {
            return false;
        }
    }
    return true;
}

struct adapter_config *adapter_config_read(json_t *object, struct error *error)
{
    struct adapter_config *config = memory_allocate(1, sizeof *config);
    config->object = json_incref(object);

    if (check_method(object, error) && check_types(object, error) &&
        read_patterns(object, "r", "rank_pattern", &config->ranks, error) &&
        read_patterns(object, "lora_alpha", "alpha_pattern", &config->alphas, error)) {
        return config;
    }

    error_prefix(error, ADAPTER_CONFIG_FILE);
    adapter_config_free(config);
    return NULL;
}

static void free_patterns(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        pcre2_code_free(patterns->codes[i]);
    }
    free((void *)patterns->codes);
    free(patterns->values);
}

void adapter_config_free(struct adapter_config *config)
{
    if (config != NULL) {
        free_patterns(&config->ranks);
        free_patterns(&config->alphas);
        json_decref(config->object);
        free(config);
    }
}

static bool find_value(const struct patterns *patterns, const char *module, double *out,
                       struct error *error)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(limits, MATCH_STEP_LIMIT);

    int result = PCRE2_ERROR_NOMATCH;
    *out = patterns->usual;
    for (size_t i = 0; result == PCRE2_ERROR_NOMATCH && i < patterns->count; i++) {
        result = pcre2_match(patterns->codes[i], (PCRE2_SPTR)module, strlen(module), 0, 0, match,
                             limits);
        *out = result >= 0 ? patterns->values[i] : *out;
    }

    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    return result >= PCRE2_ERROR_NOMATCH ||
           error_set(error, ERROR_BAD_INPUT,
                     ADAPTER_CONFIG_FILE ": a pattern of \"%s\" takes too long to match %s",
                     patterns->key, module);
}

bool adapter_config_scaling(const struct adapter_config *config, const char *module,
                            struct adapter_scaling *out, struct error *error)
{
    double rank = 0;
    double alpha = 0;
    if (!find_value(&config->ranks, module, &rank, error) ||
        !find_value(&config->alphas, module, &alpha, error)) {
        return false;
    }
    if (rank < 1 || rank > ADAPTER_MAX_RANK || rank != floor(rank)) {
        return error_set(error, ERROR_BAD_INPUT,
                         ADAPTER_CONFIG_FILE ": the rank of %s is %g, and must be a whole number "
                                             "from 1 to %d",
                         module, rank, ADAPTER_MAX_RANK);
    }

    bool is_stabilised = json_is_true(json_object_get(config->object, "use_rslora"));
    out->rank = (size_t)rank;
    out->scale = (float)(alpha / (is_stabilised ? sqrt(rank) : rank));
    return isfinite(out->scale) ||
           error_set(error, ERROR_BAD_INPUT,
                     ADAPTER_CONFIG_FILE ": the alpha of %s is %g, which is too large", module,
                     alpha);
}

/* Whether the list has the whole name, or all of it after some dot. */
static bool lists_ending(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *ending = json_array_get(list, i);
        size_t start = strlen(name) - size_min(json_string_length(ending), strlen(name));
        if (json_is_text(ending, name + start) && (start == 0 || name[start - 1] == '.')) {
            return true;
        }
    }
    return false;
}

bool adapter_config_unties(const struct adapter_config *config, const char *module)
{
    return !json_is_true(json_object_get(config->object, "ensure_weight_tying")) &&
           lists_ending(json_object_get(config->object, "modules_to_save"), module);
}

bool adapter_config_targets(const struct adapter_config *config, const char *parameter)
{
    return lists_ending(json_object_get(config->object, "target_parameters"), parameter);
}

char *adapter_config_base(const struct adapter_config *config)
{
    const json_t *name = json_object_get(config->object, "base_model_name_or_path");
    const json_t *revision = json_object_get(config->object, "revision");
    if (json_string_length(name) == 0) {
        return NULL;
    }
    if (json_string_length(revision) == 0 || file_is_folder(json_string_value(name))) {
        return memory_copy_string(json_string_value(name));
    }
    return memory_format("%s@%s", json_string_value(name), json_string_value(revision));
}
