#include "model/backend/cpu/cache.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/kernels/float_cache.h"

/* Linux's number for it, which glibc names only since 2.35. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    /* The scores that a thread keeps, unless one query has more. Longer sequences get smaller
     * tiles. */
    MOST_SCORES = 2 << 20,
    HUGE_PAGE_BYTES = 2 << 20,
};

size_t cpu_cache_block_bytes(const struct attention_shape *shape)
{
    size_t head_bytes = float_cache_head_bytes(shape->head_size, KV_BLOCK_TOKENS);
    return shape->layer_count * shape->kv_head_count * head_bytes;
}

static size_t count_scores(const struct attention_kernels *kernels,
                           const struct attention_shape *shape)
{
    size_t per_query = size_round_up(shape->context_length, CHUNK_POSITIONS);
    size_t count = size_max(per_query, size_min(per_query * kernels->tile_queries, MOST_SCORES));
    return kernels->keeps_scores ? count : 0;
}

size_t cpu_cache_scratch_bytes(const struct attention_kernels *kernels,
                               const struct attention_shape *shape)
{
    return kernels->scratch_bytes(shape->head_size) + count_scores(kernels, shape) * sizeof(float);
}

size_t cpu_cache_thread_bytes(const struct attention_shape *shape)
{
    return cpu_cache_scratch_bytes(&cpu_kernels_for(isa_best())->attention, shape);
}

static bool take_scratch(struct cpu_backend *cpu, struct cpu_cache *cache, struct error *error)
{
    const struct attention_kernels *kernels = cpu->attention;
    cache->scratch_bytes = kernels->scratch_bytes(cache->shape.head_size);
    cache->score_count = count_scores(kernels, &cache->shape);

    size_t threads = thread_pool_size(cpu->threads);
    cache->scratch = cpu_take(cpu, threads * cache->scratch_bytes, error);
    cache->scores = cpu_take(cpu, threads * cache->score_count * sizeof(float), error);
    return cache->scratch != NULL && cache->scores != NULL;
}

bool cpu_cache_open(struct backend *backend, size_t group, const struct attention_shape *shape,
                    size_t block_count, struct error *error)
{
    struct cpu_backend *cpu = cpu_of(backend);
    struct cpu_cache *cache = memory_allocate(1, sizeof *cache);
    cpu->caches[group] = cache;

    cache->shape = *shape;
    cache->head_stride = cpu->attention->head_bytes(shape->head_size, KV_BLOCK_TOKENS);
    cache->block_stride = shape->layer_count * shape->kv_head_count * cache->head_stride;
    if (!take_scratch(cpu, cache, error)) {
        return false;
    }

    cache->mapped_bytes = size_round_up(block_count * cache->block_stride, HUGE_PAGE_BYTES);
    cache->blocks = memory_map(cache->mapped_bytes, error);
    return cache->blocks != NULL;
}

void cpu_cache_close(struct cpu_cache *cache)
{
    if (cache != NULL) {
        memory_unmap(cache->blocks, cache->mapped_bytes);
        attention_plan_free(&cache->plan);
        free(cache);
    }
}

static void populate_page(void *context, size_t page, size_t thread)
{
    (void)thread;
    /* Where the kernel lacks this, the page is simply faulted in when it is first written. */
    madvise((char *)context + page * HUGE_PAGE_BYTES, HUGE_PAGE_BYTES, MADV_POPULATE_WRITE);
}

static void prepare_group(const struct cpu_backend *cpu, const struct pass *pass, size_t group)
{
    struct cpu_cache *cache = cpu->caches[group];
    const block_id *blocks = pass->blocks + group * pass->block_count;

    size_t end = cache->populated_bytes;
    for (size_t i = 0; i < pass->block_count; i++) {
        if (blocks[i] != NO_BLOCK) {
            end = size_max(end, (blocks[i] + 1) * cache->block_stride);
        }
    }

    size_t page_count = size_divide_up(end - cache->populated_bytes, HUGE_PAGE_BYTES);
    char *fresh = cache->blocks + cache->populated_bytes;
    thread_pool_run(cpu->threads, page_count, populate_page, fresh);
    cache->populated_bytes += page_count * HUGE_PAGE_BYTES;
}

void cpu_cache_prepare(struct backend *backend, const struct pass *pass)
{
    for (size_t group = 0; group < pass->group_count; group++) {
        prepare_group(cpu_of(backend), pass, group);
        cpu_of(backend)->caches[group]->plan.queries.pass = NULL;
    }
}

char *cpu_cache_head(const struct cpu_cache *cache, block_id block, size_t layer, size_t head)
{
    size_t offset = (layer * cache->shape.kv_head_count + head) * cache->head_stride;
    return cache->blocks + block * cache->block_stride + offset;
}

struct block_copy {
    const struct cpu_cache *cache;
    block_id from;
    block_id to;
    size_t head_bytes; /* that are in use */
};

static void copy_layer(void *context, size_t layer, size_t thread)
{
    (void)thread;
    const struct block_copy *copy = context;
    const struct cpu_cache *cache = copy->cache;

    for (size_t head = 0; head < cache->shape.kv_head_count; head++) {
        memcpy(cpu_cache_head(cache, copy->to, layer, head),
               cpu_cache_head(cache, copy->from, layer, head), copy->head_bytes);
    }
}

void cpu_cache_copy_block(struct backend *backend, size_t group, block_id from, block_id to,
                          size_t token_count)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    const struct cpu_cache *cache = cpu->caches[group];
    size_t head_bytes = cpu->attention->head_bytes(cache->shape.head_size, token_count);

    struct block_copy copy = {cache, from, to, head_bytes};
    thread_pool_run(cpu->threads, cache->shape.layer_count, copy_layer, &copy);
}

void cpu_cache_discard_block(struct backend *backend, size_t group, block_id block)
{
    const struct cpu_cache *cache = cpu_of(backend)->caches[group];
    memory_discard(cache->blocks, block * cache->block_stride, cache->block_stride);
}
