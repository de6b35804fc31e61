/* A LoRA adapter's files, as PEFT saves them. It knows nothing of architectures. Once open it is
 * immutable, and so thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/hash.h"
#include "model/files/adapter_config.h"
#include "model/files/hub_options.h"
#include "model/files/safetensors.h"

struct adapter {
    char *name;   /* as it was given */
    char *folder; /* where the files are */
    char *commit; /* the hub commit; NULL for a folder */

    struct adapter_config *config;
    struct safetensors *weights;
    bool has_single_experts; /* some tensor is for one of a layer's experts */

    /* Trainers often save the tokenizer beside an adapter. */
    char *tokenizer_path; /* or NULL */
    bool has_tokenizer_config;
};

/* Those of one model, in the order of their ids. They are borrowed. */
struct adapter_list {
    const struct adapter *const *all;
    size_t count;
};

/* Whether a name that was given for a model stands for an adapter instead. False too if that cannot
 * be found out, and for a folder that has a model's weights beside the adapter. */
bool adapter_exists(const char *name, const struct hub_options *options);

/* `name` and `options` are as for a checkpoint. The configuration is checked before the weights are
 * downloaded, and those are not read. Errors name the adapter. */
struct adapter *adapter_open(const char *name, const struct hub_options *options,
                             struct error *error);

/* Accepts NULL. */
void adapter_close(struct adapter *adapter);

/* What an adapter has for one module. Each tensor is unchecked, or NULL. */
struct adapter_module {
    const struct tensor *down;    /* A, [rank, inputs] */
    const struct tensor *up;      /* B, [outputs, rank] */
    const struct tensor *weights; /* in place of the base model's */

    /* Of those weights, before and after training. PEFT saves them at times, and never uses them.
     */
    const struct tensor *copies[2];
};

/* By its whole name. An embedding's factors have names of their own. */
struct adapter_module adapter_find(const struct adapter *adapter, const char *module,
                                   bool is_embedding);

/* A hash of the configuration, the weights and any files of a tokenizer, wherever they lie. */
bool adapter_fingerprint(const struct adapter *adapter, struct hash *out, struct error *error);

struct origin;

/* Fails if a model has an adapter's files, without downloading any weights. While the hub is out
 * of reach, the cache decides. */
bool adapter_refuse(const struct origin *origin, struct error *error);
