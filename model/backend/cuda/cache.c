#include "model/backend/cuda/cache.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "model/backend/cuda/buffers.h"
#include "model/backend/cuda/staging.h"

struct cuda_cache {
    struct attention_shape shape;
    struct cuda_copies copies; /* the memory, its layout, and the copies still to be made */
};

static size_t padded_size_of(const struct attention_shape *shape)
{
    size_t size = CUDA_LEAST_HEAD_SIZE;
    while (size < shape->head_size) {
        size *= 2;
    }
    return size;
}

size_t cuda_cache_block_bytes_bf16(const struct attention_shape *shape)
{
    size_t head_bytes = 2 * KV_BLOCK_TOKENS * padded_size_of(shape) * sizeof(uint16_t);
    return shape->layer_count * shape->kv_head_count * head_bytes;
}

size_t cuda_cache_block_bytes_f32(const struct attention_shape *shape)
{
    return 2 * cuda_cache_block_bytes_bf16(shape);
}

bool cuda_cache_open(struct backend *backend, size_t group, const struct attention_shape *shape,
                     size_t block_count, struct error *error)
{
    struct cuda_backend *cuda = cuda_of(backend);
    size_t block_bytes =
        cuda->is_bf16 ? cuda_cache_block_bytes_bf16(shape) : cuda_cache_block_bytes_f32(shape);
    struct cuda_cache *cache = memory_allocate(1, sizeof *cache);
    cuda->caches[group] = cache;
    cache->shape = *shape;
    cache->copies = (struct cuda_copies){
        .cache = cuda->module->allocate(cuda->queue, block_count * block_bytes),
        .layer_count = shape->layer_count,
        .block_count = block_count,
        .share_bytes = block_bytes / shape->layer_count,
    };
    return cuda_settle(cuda, error) || error_prefix(error, "making the KV cache");
}

void cuda_cache_close(struct cuda_backend *cuda)
{
    for (size_t group = 0; group < CACHE_MAX_GROUPS && cuda->caches[group] != NULL; group++) {
        cuda->module->release(cuda->queue, cuda->caches[group]->copies.cache);
        free(cuda->caches[group]);
    }
}

void cuda_cache_flush_copies(struct cuda_backend *cuda)
{
    for (size_t group = 0; group < CACHE_MAX_GROUPS && cuda->caches[group] != NULL; group++) {
        struct cuda_copies *copies = &cuda->caches[group]->copies;
        if (copies->count > 0) {
            cuda->module->copy_blocks(cuda->queue, copies);
            copies->count = 0;
        }
    }
}

void cuda_cache_copy_block(struct backend *backend, size_t group, block_id from, block_id to,
                           size_t token_count)
{
    (void)token_count; /* a block's tokens are interleaved, so all are copied */
    struct cuda_copies *copies = &cuda_of(backend)->caches[group]->copies;
    assert(from < copies->block_count && to < copies->block_count);

    copies->from[copies->count] = from;
    copies->to[copies->count] = to;
    if (++copies->count == CUDA_MOST_COPIES) {
        cuda_cache_flush_copies(cuda_of(backend));
    }
}

size_t cuda_cache_queries_per_head(const struct cuda_backend *cuda)
{
    const struct cuda_cache *cache = cuda->caches[0];
    return cache != NULL ? cache->shape.head_count / cache->shape.kv_head_count : 0;
}

void cuda_cache_attend(struct backend *backend, const struct attention *attention,
                       struct activations *qkv, struct activations *out)
{
    assert(attention->query_norm.bias == NULL && attention->key_norm.bias == NULL);
    struct cuda_backend *cuda = cuda_of(backend);
    const struct attention_shape *shape = &cuda->caches[attention->group]->shape;
    const struct cuda_copies *layout = &cuda->caches[attention->group]->copies;
    const struct cuda_tables *tables = cuda_staging_tables(cuda);

    bool is_partial = attention->outputs_only;
    struct cuda_tile_list tiles = is_partial ? tables->of_outputs : tables->of_rows;
    size_t row_count = is_partial ? cuda->pass->output_count : cuda->pass->row_count;
    size_t layer_bytes = layout->block_count * layout->share_bytes;

    struct cuda_attention work = {
        .rows = tables->rows,
        .blocks = tables->blocks + attention->group * cuda->pass->block_count,
        .sources = is_partial ? tables->outputs : NULL,
        .tiles = tiles.tiles,
        .tile_count = (uint32_t)tiles.count,
        .cache = (char *)layout->cache + attention->layer * layer_bytes,
        .head_count = (uint32_t)shape->head_count,
        .kv_head_count = (uint32_t)shape->kv_head_count,
        .head_size = (uint32_t)shape->head_size,
        .padded_size = (uint32_t)padded_size_of(shape),
        .scale = attention->scale,
        .window = (uint32_t)attention->window,
        .query_norm = attention->query_norm,
        .key_norm = attention->key_norm,
        .qkv = cuda_buffers_view(cuda, qkv),
        .out = cuda_buffers_write(cuda, out, row_count),
    };
    if (attention->rope_table != NULL) {
        work.rope_table = cuda_buffers_view(cuda, attention->rope_table);
    }

    cuda->module->store(cuda->queue, &work);
    cuda_buffers_outdate_narrow(cuda, qkv);
    if (cuda->is_bf16) {
        cuda->module->attend_bf16(cuda->queue, &work);
    } else {
        cuda->module->attend_f32(cuda->queue, &work);
    }
}
