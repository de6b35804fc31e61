#include "model/files/gguf/translation.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

enum {
    MAX_SIZE = 1 << 24
};

/* Besides these, 0 changes nothing in any key, since it stands for none. */
static const struct {
    const char *key;
    const char *value; /* as JSON; NULL for every value */
} neutral_keys[] = {
    {"attention.causal", "true"},
    {"expert_feed_forward_length", NULL}, /* unread only where there are no experts */
    {"expert_group_count", "1"},
    {"expert_group_used_count", "1"},
    {"expert_weights_scale", "1.0"},
    {"rope.scaling.attn_factor", "1.0"},
    {"tensor_data_layout", "\"Meta AI original pth\""},

    /* Notes on how the model was trained. */
    {"rope.scaling.finetuned", NULL},
    {"rope.scaling.original_context_length", NULL},
};

/* Keys outside the architecture's are notes, except those of weights that are stored rotated. */
static const char rotation_prefix[] = "prism.";

void translation_fail(struct translation *translation, const char *key, const char *format, ...)
{
    if (translation->failed) {
        return;
    }

    char message[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    translation->failed = true;
    error_set(translation->error, ERROR_BAD_INPUT, "%s.%s %s", translation->architecture, key,
              message);
}

const json_t *translation_value(struct translation *translation, const char *key)
{
    json_object_set_new(translation->read_keys, key, json_null());

    char *whole_key = memory_format("%s.%s", translation->architecture, key);
    const json_t *value = json_object_get(translation->metadata, whole_key);
    free(whole_key);
    return translation->failed ? NULL : value;
}

const json_t *translation_layer_value(struct translation *translation, const char *key,
                                      size_t layer)
{
    const json_t *value = translation_value(translation, key);
    if (!json_is_array(value)) {
        return value;
    }
    if (layer >= json_array_size(value)) {
        translation_fail(translation, key, "has no value for layer %zu", layer);
    }
    return json_array_get(value, layer);
}

size_t translation_layer_count(struct translation *translation, const char *key, size_t layer,
                               size_t fallback)
{
    const json_t *value = translation_layer_value(translation, key, layer);
    json_int_t count = json_integer_value(value);
    if (value != NULL && (!json_is_integer(value) || count < 0 || count > MAX_SIZE)) {
        translation_fail(translation, key, "must be a whole number up to %d", MAX_SIZE);
    }
    return value != NULL && !translation->failed ? (size_t)count : fallback;
}

size_t translation_count(struct translation *translation, const char *key, size_t fallback)
{
    size_t count = translation_layer_count(translation, key, 0, fallback);
    bool is_by_layer = json_is_array(translation_value(translation, key));
    for (size_t layer = 1; is_by_layer && layer < translation->layer_count; layer++) {
        if (translation_layer_count(translation, key, layer, count) != count) {
            translation_fail(translation, key, "must be the same in every layer");
        }
    }
    return count;
}

size_t translation_size(struct translation *translation, const char *key)
{
    size_t size = translation_count(translation, key, 0);
    if (size == 0) {
        translation_fail(translation, key, "is missing, or 0");
    }
    return size > 0 ? size : 1;
}

json_t *translation_restore(const json_t *value)
{
    double number = json_real_value(value);
    if (!json_is_real(value) || (double)(float)number != number) {
        return json_incref((json_t *)value);
    }

    struct buffer digits = {0};
    json_append_float(&digits, (float)number);
    json_t *restored = json_loads(digits.data, JSON_DECODE_ANY, NULL);
    buffer_free(&digits);
    return restored;
}

double translation_number(struct translation *translation, const char *key, double fallback)
{
    const json_t *value = translation_value(translation, key);
    if (value != NULL && !json_is_number(value)) {
        translation_fail(translation, key, "must be a number");
    }

    json_t *restored = translation_restore(value);
    double number = json_is_number(restored) ? json_number_value(restored) : fallback;
    json_decref(restored);
    return number;
}

bool translation_flag(struct translation *translation, const char *key, bool fallback)
{
    const json_t *value = translation_value(translation, key);
    if (value != NULL && !json_is_boolean(value)) {
        translation_fail(translation, key, "must be true or false");
    }
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

const char *translation_text(struct translation *translation, const char *key, const char *fallback)
{
    const json_t *value = translation_value(translation, key);
    if (value != NULL && !json_is_string(value)) {
        translation_fail(translation, key, "must be a string");
    }
    return json_is_string(value) ? json_string_value(value) : fallback;
}

void translation_expect(struct translation *translation, const char *key, double number)
{
    if (translation_number(translation, key, number) != number) {
        translation_fail(translation, key, "is supported only as %g", number);
    }
}

void translation_copy(struct translation *translation, const char *key, json_t *object,
                      const char *name)
{
    if (translation_number(translation, key, 0) != 0) {
        json_object_set_new(object, name, translation_restore(translation_value(translation, key)));
    }
}

void translation_set(struct translation *translation, const char *name, json_t *value)
{
    json_object_set_new(translation->config, name, value);
}

void translation_set_size(struct translation *translation, const char *name, size_t size)
{
    translation_set(translation, name, json_integer((json_int_t)size));
}

const struct tensor *translation_layer_tensor(const struct translation *translation, size_t layer,
                                              const char *name)
{
    char *whole_name = memory_format("blk.%zu.%s", layer, name);
    const struct tensor *tensor = tensor_set_find(translation->tensors, whole_name);
    free(whole_name);
    return tensor;
}

const struct tensor *translation_any_tensor(const struct translation *translation, const char *name)
{
    const struct tensor *tensor = NULL;
    for (size_t layer = 0; tensor == NULL && layer < translation->layer_count; layer++) {
        tensor = translation_layer_tensor(translation, layer, name);
    }
    return tensor;
}

static bool is_neutral(const char *key, const json_t *value)
{
    bool is_so = json_is_number(value) && json_number_value(value) == 0;
    for (size_t i = 0; !is_so && i < ARRAY_LENGTH(neutral_keys); i++) {
        if (strcmp(key, neutral_keys[i].key) == 0) {
            const char *text = neutral_keys[i].value;
            json_t *neutral = text != NULL ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
            is_so = neutral == NULL || json_equal(neutral, value);
            json_decref(neutral);
        }
    }
    return is_so;
}

void translation_refuse_unread(struct translation *translation)
{
    size_t length = strlen(translation->architecture);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)translation->metadata, key, value) {
        bool is_own = strncmp(key, translation->architecture, length) == 0 && key[length] == '.';
        bool is_refused = strncmp(key, rotation_prefix, strlen(rotation_prefix)) == 0;
        if (is_own) {
            const char *rest = key + length + 1;
            is_refused =
                json_object_get(translation->read_keys, rest) == NULL && !is_neutral(rest, value);
        }

        if (is_refused && !translation->failed) {
            translation->failed = true;
            error_set(translation->error, ERROR_BAD_INPUT,
                      "the key %s is not supported, and may change what the model computes", key);
        }
    }
}
