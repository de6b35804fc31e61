#include "job/models/sealed_model.h"

#include <string.h>

#include "base/memory.h"

Sheaf__SealedModel *sealed_model_create(const char *name, const char *commit,
                                        struct hash fingerprint)
{
    Sheaf__SealedModel *entry = memory_allocate(1, sizeof *entry);
    sheaf__sealed_model__init(entry);
    entry->name = memory_copy_string(name);
    entry->commit = commit ? memory_copy_string(commit) : NULL;
    entry->fingerprint = memory_copy_string(hash_format(fingerprint).digits);
    return entry;
}

const Sheaf__SealedModel *sealed_model_find(Sheaf__SealedModel *const *entries, size_t count,
                                            const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (entries[i]->name && strcmp(entries[i]->name, name) == 0) {
            return entries[i];
        }
    }
    return NULL;
}

const Sheaf__SealedModel *sealed_model_of_job(const Sheaf__Seal *seal)
{
    bool is_adapter = seal->model_is_adapter && seal->n_adapters > 0;
    return is_adapter ? seal->adapters[JOB_OWN_ADAPTER] : seal->models[JOB_TARGET_MODEL];
}

const char *sealed_model_followed_fingerprint(const Sheaf__Seal *seal)
{
    bool follows = seal->follows_adapter && seal->n_adapters > 0;
    const char *fingerprint = follows ? seal->adapters[JOB_OWN_ADAPTER]->fingerprint : NULL;
    return fingerprint ? fingerprint : "";
}

struct hub_options sealed_model_pin(const Sheaf__SealedModel *entry,
                                    const struct hub_options *options)
{
    struct hub_options pinned = options ? *options : (struct hub_options){0};
    pinned.commit = entry ? entry->commit : NULL;
    return pinned;
}
