#include "model/files/adapter.h"

#include "base/memory.h"

/* PEFT always writes the first. */
static const char *const files[] = {
    "adapter_config.json",
    "adapter_model.safetensors",
    "adapter_model.bin",
    "adapters.safetensors",
};

bool adapter_refuse(const struct origin *origin, struct error *error)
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
