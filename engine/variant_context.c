#include "engine/variant_context.h"

#include <stdlib.h>

#include "base/memory.h"
#include "job/variant.h"

struct variant_context *variant_contexts_create(const struct job_models *models)
{
    size_t count = variant_count(models->seal);
    struct variant_context *contexts = memory_allocate(count, sizeof *contexts);
    for (size_t i = 0; i < count; i++) {
        const struct job_models *own = job_models_variant(models, i);
        size_t vocabulary_size = own->models[JOB_TARGET_MODEL].shape.vocabulary_size;
        contexts[i] = (struct variant_context){
            .models = own,
            .matchers = matcher_pool_create(own->vocabulary, vocabulary_size),
            .call_matchers = matcher_pool_create(own->marked_vocabulary, vocabulary_size),
        };
    }
    return contexts;
}

void variant_contexts_free(struct variant_context *contexts)
{
    size_t count = contexts ? variant_count(contexts[0].models->seal) : 0;
    for (size_t i = 0; i < count; i++) {
        matcher_pool_free(contexts[i].matchers);
        matcher_pool_free(contexts[i].call_matchers);
    }
    free(contexts);
}
