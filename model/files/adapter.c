#include "model/files/adapter.h"

#include "base/memory.h"
#include "model/files/origin.h"

/* PEFT always writes the first. */
static const char *const files[] = {
    "adapter_config.json",
    "adapter_model.safetensors",
    "adapter_model.bin",
    "adapters.safetensors",
};

static bool refuse_files(const struct origin *origin, struct error *error)
{
    if (origin->repo != NULL && !hub_probe(origin->repo, files[0], error)) {
        return false;
    }

    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        if (origin_has(origin, files[i])) {
            return error_set(error, ERROR_BAD_INPUT,
                             "%s is part of a LoRA or other adapter, which Sheaf does not apply; "
                             "merge it into the weights (merge_and_unload in PEFT), and name a "
                             "folder that has the model without the adapter's files",
                             files[i]);
        }
    }
    return true;
}

bool adapter_refuse(const char *name, const struct hub_options *options, struct error *error)
{
    struct origin origin;
    bool ok = origin_open(&origin, name, options, error) && refuse_files(&origin, error);
    origin_close(&origin);
    return ok || error_prefix(error, "loading %s", name);
}
