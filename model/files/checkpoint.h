/* A model's configuration, tokenizer and weights, from a Hugging Face folder or from GGUF.
 * Either way, keys and tensors have transformers' names. Once open it is immutable, and so
 * thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/hash.h"
#include "model/files/checkpoint_fields.h"

/* `name` is an existing folder or GGUF file, or else a hub name with an optional :tag and
 * @revision, whose files are downloaded unless they are cached. `options` may be NULL. The weights'
 * headers are validated; the weights themselves are not read. Errors name the model. */
struct checkpoint *checkpoint_open(const char *name, const struct hub_options *options,
                                   struct error *error);

/* The same in three steps, so that a model that is new to a job can be refused before more of it
 * is downloaded. The first refuses adapters, and reads config.json. The second adds the tokenizer
 * and the other small files. Errors name the model. */
struct checkpoint *checkpoint_begin(const char *name, const struct hub_options *options,
                                    struct error *error);
bool checkpoint_add_tokenizer(struct checkpoint *checkpoint, struct error *error);
bool checkpoint_add_weights(struct checkpoint *checkpoint, struct error *error);

/* For a refusal of config.json, which a repository of GGUF files may have as a stub: such a
 * repository's choices then replace the error. Returns false. */
bool checkpoint_suggest_gguf(const struct checkpoint *checkpoint, struct error *error);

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

/* A checkpoint with only its tokenizer, which needs and downloads no more of the model than holds
 * that. It takes no further steps. */
struct checkpoint *checkpoint_open_tokenizer(const char *name, const struct hub_options *options,
                                             struct error *error);
