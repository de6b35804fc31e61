/* A model's files in the Hugging Face layout: configuration, tokenizer and weights.
 * It knows nothing of architectures. Once open it is immutable, and so thread-safe. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/tokens.h"
#include "model/files/origin.h"
#include "model/files/tensor.h"

struct safetensors;

struct checkpoint {
    char *name;   /* as it was given */
    char *folder; /* where the files are */
    char *commit; /* the hub commit; NULL for a folder */

    json_t *config;            /* config.json, an object */
    struct token_list eos_ids; /* from generation_config.json, else config.json; may be empty */
    char *tokenizer_path;      /* tokenizer.json, which exists */

    struct safetensors **shards;
    size_t shard_count; /* 0 until the weights are added */

    struct origin origin; /* open until then too */
};

/* `name` is an existing folder, or else a hub name with an optional @revision, whose files are
 * downloaded unless they are cached. `options` may be NULL. The weights' headers are validated; the
 * weights themselves are not read. Errors name the model. */
struct checkpoint *checkpoint_open(const char *name, const struct hub_options *options,
                                   struct error *error);

/* The same in three steps, so that a model that is new to a job can be refused before more of it
 * is downloaded. The first refuses adapters, and reads config.json. The second adds the tokenizer
 * and the other small files. Errors name the model. */
struct checkpoint *checkpoint_begin(const char *name, const struct hub_options *options,
                                    struct error *error);
bool checkpoint_add_tokenizer(struct checkpoint *checkpoint, struct error *error);
bool checkpoint_add_weights(struct checkpoint *checkpoint, struct error *error);

/* Before the last step: false if it is sure to download nothing. */
bool checkpoint_may_download(const struct checkpoint *checkpoint);

/* Accepts NULL. */
void checkpoint_close(struct checkpoint *checkpoint);

/* NULL when there is no tensor of that name. It lives as long as the checkpoint. */
const struct tensor *checkpoint_tensor(const struct checkpoint *checkpoint, const char *name);

/* A hash of the weights, configuration, tokenizer, chat template and EOS ids, wherever they lie.
 * The first call for a model reads all its weights; later ones, in any process, do not. */
bool checkpoint_fingerprint(const struct checkpoint *checkpoint, struct hash *out,
                            struct error *error);

/* The path of a model's tokenizer.json, to free(), without needing or downloading its weights. */
char *checkpoint_find_tokenizer(const char *name, const struct hub_options *options,
                                struct error *error);
