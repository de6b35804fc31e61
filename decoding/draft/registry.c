#include "base/memory.h"
#include "decoding/draft/drafter.h"

extern const struct drafter drafter_forced;
extern const struct drafter drafter_model;
extern const struct drafter drafter_ngram;

static const struct drafter *const registry[] = {
    &drafter_model,
    &drafter_ngram,
    &drafter_forced,
};

const struct drafter *drafter_for(const struct settings *settings)
{
    for (size_t i = 0; i < ARRAY_LENGTH(registry); i++) {
        if (registry[i]->is_chosen(settings)) {
            return registry[i];
        }
    }
    return NULL;
}
