#include "model/files/checkpoint.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/files/adapter.h"
#include "model/files/checkpoint_format.h"

static bool explain(const struct checkpoint *checkpoint, struct error *error)
{
    origin_suggest_gguf(&checkpoint->origin, error);
    origin_suggest_subfolders(&checkpoint->origin, error);
    return error_prefix(error, "loading %s", checkpoint->name);
}

bool checkpoint_suggest_gguf(const struct checkpoint *checkpoint, struct error *error)
{
    return origin_suggest_gguf(&checkpoint->origin, error) &&
           error_prefix(error, "loading %s", checkpoint->name);
}

/* Returns the checkpoint if all is well so far, and otherwise closes it. */
static struct checkpoint *keep_if(bool ok, struct checkpoint *checkpoint, struct error *error)
{
    if (!ok) {
        explain(checkpoint, error);
        checkpoint_close(checkpoint);
        return NULL;
    }
    return checkpoint;
}

static struct checkpoint *open_origin(const char *name, const struct hub_options *options,
                                      struct error *error)
{
    struct checkpoint *checkpoint = memory_allocate(1, sizeof *checkpoint);
    checkpoint->name = memory_copy_string(name);

    struct origin *origin = &checkpoint->origin;
    if (!origin_open(origin, checkpoint->name, options, error)) {
        return keep_if(false, checkpoint, error);
    }

    checkpoint->format =
        origin->gguf_file != NULL ? &checkpoint_format_gguf : &checkpoint_format_safetensors;
    checkpoint->folder = memory_copy_string(origin->folder);
    if (origin->repo != NULL) {
        checkpoint->commit = memory_copy_string(hub_commit(origin->repo));
    }
    return checkpoint;
}

static struct checkpoint *open_config(const char *name, const struct hub_options *options,
                                      bool refuses_adapters, struct error *error)
{
    struct checkpoint *checkpoint = open_origin(name, options, error);
    if (checkpoint == NULL) {
        return NULL;
    }

    const struct origin *origin = &checkpoint->origin;
    bool ok = (!refuses_adapters || origin->gguf_file != NULL || adapter_refuse(origin, error)) &&
              checkpoint->format->read_config(checkpoint, error);
    return keep_if(ok, checkpoint, error);
}

struct checkpoint *checkpoint_begin(const char *name, const struct hub_options *options,
                                    struct error *error)
{
    return open_config(name, options, true, error);
}

bool checkpoint_add_tokenizer(struct checkpoint *checkpoint, struct error *error)
{
    return checkpoint->format->add_tokenizer(checkpoint, error) || explain(checkpoint, error);
}

bool checkpoint_may_download(const struct checkpoint *checkpoint)
{
    return checkpoint->format->may_download(checkpoint);
}

bool checkpoint_add_weights(struct checkpoint *checkpoint, struct error *error)
{
    struct origin *origin = &checkpoint->origin;
    checkpoint->has_weights = checkpoint->format->add_weights(checkpoint, error) &&
                              (origin->repo == NULL || hub_move_branch(origin->repo, error));
    bool ok = checkpoint->has_weights || explain(checkpoint, error);

    origin_close(origin);
    *origin = (struct origin){0};
    return ok;
}

struct checkpoint *checkpoint_open(const char *name, const struct hub_options *options,
                                   struct error *error)
{
    struct checkpoint *checkpoint = open_config(name, options, false, error);
    if (checkpoint != NULL && checkpoint_add_tokenizer(checkpoint, error) &&
        checkpoint_add_weights(checkpoint, error)) {
        return checkpoint;
    }

    checkpoint_close(checkpoint);
    return NULL;
}

struct checkpoint *checkpoint_open_tokenizer(const char *name, const struct hub_options *options,
                                             struct error *error)
{
    struct checkpoint *checkpoint = open_origin(name, options, error);
    if (checkpoint == NULL) {
        return NULL;
    }
    return keep_if(checkpoint->format->find_tokenizer(checkpoint, error), checkpoint, error);
}

void checkpoint_close(struct checkpoint *checkpoint)
{
    if (checkpoint == NULL) {
        return;
    }

    tensor_set_free(&checkpoint->tensors);
    if (checkpoint->files != NULL) {
        checkpoint->format->close_files(checkpoint->files);
    }
    origin_close(&checkpoint->origin);
    token_list_free(&checkpoint->eos_ids);
    json_decref(checkpoint->config);
    free(checkpoint->tokenizer_path);
    free(checkpoint->commit);
    free(checkpoint->folder);
    free(checkpoint->name);
    free(checkpoint);
}

const struct tensor *checkpoint_tensor(const struct checkpoint *checkpoint, const char *name)
{
    return tensor_set_find(&checkpoint->tensors, name);
}

bool checkpoint_fingerprint(const struct checkpoint *checkpoint, struct hash *out,
                            struct error *error)
{
    return checkpoint->format->fingerprint(checkpoint, out, error) ||
           error_prefix(error, "loading %s", checkpoint->name);
}
