/* Turning GGUF's metadata into the keys of a config.json.
 *
 * Keys are given without the architecture's prefix: "block_count" is "llama.block_count". The first
 * failure is remembered, and later calls then return their fallbacks. */
#pragma once

#include <jansson.h>

#include "model/files/tensor_set.h"

struct translation {
    const json_t *metadata;
    const char *architecture;
    const struct tensor_set *tensors; /* with GGUF's names */
    size_t block_count;
    size_t layer_count; /* the blocks, less those that only predict further tokens */

    json_t *config;
    json_t *read_keys; /* an object whose keys have been asked for */
    bool failed;
    struct error *error;
};

/* The message follows the whole name of the key. */
void translation_fail(struct translation *translation, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The key then counts as understood. NULL if it is absent. */
const json_t *translation_value(struct translation *translation, const char *key);

/* The same for a key that may be an array with an element for each layer. */
const json_t *translation_layer_value(struct translation *translation, const char *key,
                                      size_t layer);

/* A whole number of 0 or more, which must be the same in every layer, or else that of one layer. */
size_t translation_count(struct translation *translation, const char *key, size_t fallback);
size_t translation_layer_count(struct translation *translation, const char *key, size_t layer,
                               size_t fallback);

/* A whole number above 0, which must be there. */
size_t translation_size(struct translation *translation, const char *key);

/* A float comes back as the decimal that it was rounded from: 0.7, not 0.699999988. */
double translation_number(struct translation *translation, const char *key, double fallback);
bool translation_flag(struct translation *translation, const char *key, bool fallback);
const char *translation_text(struct translation *translation, const char *key,
                             const char *fallback);

/* Fails if the key has another number. */
void translation_expect(struct translation *translation, const char *key, double number);

/* A new reference to any value of the metadata, with a float restored likewise. */
json_t *translation_restore(const json_t *value);

/* Sets a key of `object` to that of the metadata, unless that is absent or 0. */
void translation_copy(struct translation *translation, const char *key, json_t *object,
                      const char *name);

/* Sets a key of the configuration, and takes the reference. */
void translation_set(struct translation *translation, const char *name, json_t *value);
void translation_set_size(struct translation *translation, const char *name, size_t size);

/* One layer's tensor, such as "attn_q.bias", or the first of that name in any layer; or NULL. */
const struct tensor *translation_layer_tensor(const struct translation *translation, size_t layer,
                                              const char *name);
const struct tensor *translation_any_tensor(const struct translation *translation,
                                            const char *name);

/* Fails on a key of the architecture that has not been asked for, unless it changes nothing. */
void translation_refuse_unread(struct translation *translation);
