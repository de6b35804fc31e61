/* A block is [layer][head][keys, values], laid out as kernels.h says.
 *
 * Neighbouring queries whose sequences start with the same block form a group: the rows of one
 * prompt, or sequences with a common prefix. A task takes a group through its heads one by one, so
 * that a shared head is read from memory once and then found in the processor's cache. */
#include "model/backend/cpu/cache.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/cpu.h"

enum {
    GROUP_MAX_QUERIES = 64,
    TASKS_PER_THREAD = 4,
    VECTOR_FLOATS = 16,
    HUGE_PAGE_BYTES = 2 << 20,
};

struct cpu_cache {
    struct attention_shape shape;
    size_t padded_size;
    size_t head_stride;
    size_t block_stride;

    float *blocks;
    size_t mapped_bytes;
    size_t populated_bytes; /* from the start */

    /* Per thread and query of a tile: scores, then sums. */
    float *scratch;
    size_t score_floats;

    /* Where each group starts among the queries, and then where the last ends. */
    size_t *group_starts;
    size_t group_capacity;
};

size_t cpu_cache_block_bytes(const struct attention_shape *shape)
{
    size_t head_floats = 2 * size_round_up(shape->head_size, VECTOR_FLOATS) * KV_BLOCK_TOKENS;
    return shape->layer_count * shape->head_count * head_floats * sizeof(float);
}

bool cpu_cache_open(struct backend *backend, const struct attention_shape *shape,
                    size_t block_count, struct error *error)
{
    struct cpu_backend *cpu = cpu_of(backend);
    struct cpu_cache *cache = memory_allocate(1, sizeof *cache);
    cpu->cache = cache;

    cache->shape = *shape;
    cache->padded_size = size_round_up(shape->head_size, VECTOR_FLOATS);
    cache->head_stride = 2 * cache->padded_size * KV_BLOCK_TOKENS;
    cache->block_stride = cpu_cache_block_bytes(shape) / sizeof(float);
    cache->score_floats = size_round_up(shape->context_length, KV_BLOCK_TOKENS);

    size_t queries = thread_pool_size(cpu->threads) * TILE_MAX_QUERIES;
    size_t scratch_floats = queries * (cache->score_floats + cache->padded_size);
    cache->scratch = cpu_take(cpu, scratch_floats * sizeof(float), error);
    if (cache->scratch == NULL) {
        return false;
    }

    cache->mapped_bytes =
        size_round_up(block_count * cpu_cache_block_bytes(shape), HUGE_PAGE_BYTES);
    cache->blocks = memory_map(cache->mapped_bytes, error);
    return cache->blocks != NULL;
}

void cpu_cache_close(struct cpu_cache *cache)
{
    if (cache != NULL) {
        memory_unmap(cache->blocks, cache->mapped_bytes);
        free(cache->group_starts);
        free(cache);
    }
}

static void populate_page(void *context, size_t page, size_t thread)
{
    (void)thread;
    /* Where the kernel lacks this, the page is simply faulted in when it is first written. */
    madvise((char *)context + page * HUGE_PAGE_BYTES, HUGE_PAGE_BYTES, MADV_POPULATE_WRITE);
}

void cpu_cache_prepare(struct backend *backend, const struct pass *pass)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    struct cpu_cache *cache = cpu->cache;

    size_t end = cache->populated_bytes;
    for (size_t i = 0; i < pass->block_count; i++) {
        end = size_max(end, (pass->blocks[i] + 1) * cache->block_stride * sizeof(float));
    }

    size_t page_count = size_divide_up(end - cache->populated_bytes, HUGE_PAGE_BYTES);
    char *fresh = (char *)cache->blocks + cache->populated_bytes;
    thread_pool_run(cpu->threads, page_count, populate_page, fresh);
    cache->populated_bytes += page_count * HUGE_PAGE_BYTES;
}

static float *head_at(const struct cpu_cache *cache, block_id block, size_t layer, size_t head)
{
    size_t offset = (layer * cache->shape.head_count + head) * cache->head_stride;
    return cache->blocks + block * cache->block_stride + offset;
}

struct block_copy {
    const struct cpu_cache *cache;
    block_id from;
    block_id to;
    size_t token_count;
};

static void copy_layer(void *context, size_t layer, size_t thread)
{
    (void)thread;
    const struct block_copy *copy = context;
    const struct cpu_cache *cache = copy->cache;

    /* All the keys, which are interleaved, and the values that are in use. */
    size_t size = (KV_BLOCK_TOKENS + copy->token_count) * cache->padded_size * sizeof(float);
    for (size_t head = 0; head < cache->shape.head_count; head++) {
        memcpy(head_at(cache, copy->to, layer, head), head_at(cache, copy->from, layer, head),
               size);
    }
}

void cpu_cache_copy_block(struct backend *backend, block_id from, block_id to, size_t token_count)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    struct block_copy copy = {cpu->cache, from, to, token_count};
    thread_pool_run(cpu->threads, cpu->cache->shape.layer_count, copy_layer, &copy);
}

void cpu_cache_discard_block(struct backend *backend, block_id block)
{
    const struct cpu_cache *cache = cpu_of(backend)->cache;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t block_bytes = cache->block_stride * sizeof(float);

    /* Only the pages that lie wholly within the block. */
    size_t start = size_round_up(block * block_bytes, page_bytes);
    size_t end = (block + 1) * block_bytes / page_bytes * page_bytes;
    if (start < end) {
        madvise((char *)cache->blocks + start, end - start, MADV_DONTNEED);
    }
}

/* One layer's attention. */
struct layer {
    const struct cpu_backend *cpu;
    const struct attention *attention;
    const struct activations *qkv;
    const struct activations *out;
    size_t runs_per_group; /* a task is one run of a group's heads */
};

static void store_row(const struct layer *layer, size_t row, size_t head)
{
    const struct cpu_cache *cache = layer->cpu->cache;
    const struct pass *pass = layer->cpu->pass;
    const struct pass_row *at = &pass->rows[row];
    size_t head_size = cache->shape.head_size;
    size_t width = cache->shape.head_count * head_size;

    const float *key = layer->qkv->data + row * layer->qkv->stride + width + head * head_size;
    const float *value = key + width;

    block_id block = pass->blocks[at->table + at->position / KV_BLOCK_TOKENS];
    size_t slot = at->position % KV_BLOCK_TOKENS;
    float *keys = head_at(cache, block, layer->attention->layer, head);
    float *values = keys + cache->padded_size * KV_BLOCK_TOKENS;

    for (size_t d = 0; d < head_size; d++) {
        keys[d * KV_BLOCK_TOKENS + slot] = key[d];
    }
    memcpy(values + slot * cache->padded_size, value, head_size * sizeof *value);
}

/* Threads take different heads, because the rows of one block share their keys' cache lines. */
static void store_head(void *context, size_t head, size_t thread)
{
    (void)thread;
    const struct layer *layer = context;
    for (size_t row = 0; row < layer->qkv->rows; row++) {
        store_row(layer, row, head);
    }
}

static size_t row_of_query(const struct layer *layer, size_t query)
{
    return layer->attention->outputs_only ? layer->cpu->pass->outputs[query] : query;
}

static const block_id *table_of_query(const struct layer *layer, size_t query)
{
    const struct pass *pass = layer->cpu->pass;
    return pass->blocks + pass->rows[row_of_query(layer, query)].table;
}

static size_t count_shared_blocks(const struct attention_tile *tile)
{
    if (tile->query_count == 1) {
        return 0;
    }

    size_t shared = size_divide_up(tile->lengths[0], KV_BLOCK_TOKENS);
    for (size_t q = 1; q < tile->query_count; q++) {
        size_t limit = size_min(shared, size_divide_up(tile->lengths[q], KV_BLOCK_TOKENS));
        shared = 0;
        while (shared < limit && tile->tables[q][shared] == tile->tables[0][shared]) {
            shared++;
        }
    }
    return shared;
}

static void attend_tile(const struct layer *layer, size_t head, size_t first_query, size_t count,
                        size_t thread)
{
    const struct cpu_cache *cache = layer->cpu->cache;
    size_t head_offset = head * cache->shape.head_size;
    size_t scratch_stride = cache->score_floats + cache->padded_size;

    struct attention_tile tile = {
        .query_count = count,
        .cache = head_at(cache, 0, layer->attention->layer, head),
        .block_stride = cache->block_stride,
        .head_size = cache->shape.head_size,
        .padded_size = cache->padded_size,
        .scale = layer->attention->scale,
    };
    for (size_t q = 0; q < count; q++) {
        size_t row = row_of_query(layer, first_query + q);
        tile.queries[q] = layer->qkv->data + row * layer->qkv->stride + head_offset;
        tile.tables[q] = table_of_query(layer, first_query + q);
        tile.lengths[q] = layer->cpu->pass->rows[row].position + 1;
        tile.outs[q] = layer->out->data + (first_query + q) * layer->out->stride + head_offset;
        tile.scores[q] = cache->scratch + (thread * TILE_MAX_QUERIES + q) * scratch_stride;
        tile.sums[q] = tile.scores[q] + cache->score_floats;
    }
    tile.shared_blocks = count_shared_blocks(&tile);

    layer->cpu->kernels->attend(&tile);
}

static void attend_run(void *context, size_t task, size_t thread)
{
    const struct layer *layer = context;
    const struct cpu_cache *cache = layer->cpu->cache;

    size_t group = task / layer->runs_per_group;
    size_t first_query = cache->group_starts[group];
    size_t end_query = cache->group_starts[group + 1];

    size_t run = task % layer->runs_per_group;
    size_t first_head = cache->shape.head_count * run / layer->runs_per_group;
    size_t end_head = cache->shape.head_count * (run + 1) / layer->runs_per_group;

    for (size_t head = first_head; head < end_head; head++) {
        for (size_t query = first_query; query < end_query; query += TILE_MAX_QUERIES) {
            attend_tile(layer, head, query, size_min(TILE_MAX_QUERIES, end_query - query), thread);
        }
    }
}

static size_t find_groups(struct cpu_cache *cache, const struct layer *layer, size_t query_count)
{
    cache->group_starts = memory_grow(cache->group_starts, &cache->group_capacity, query_count + 1,
                                      sizeof *cache->group_starts);

    size_t group_count = 0;
    size_t start = 0;
    for (size_t query = 0; query < query_count; query++) {
        if (query == 0 || query - start == GROUP_MAX_QUERIES ||
            table_of_query(layer, query)[0] != table_of_query(layer, start)[0]) {
            start = query;
            cache->group_starts[group_count++] = start;
        }
    }
    cache->group_starts[group_count] = query_count;
    return group_count;
}

void cpu_cache_attend(struct backend *backend, const struct attention *attention,
                      const struct activations *qkv, struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    size_t head_count = cpu->cache->shape.head_count;
    struct layer layer = {.cpu = cpu, .attention = attention, .qkv = qkv, .out = out};

    thread_pool_run(cpu->threads, head_count, store_head, &layer);

    out->rows = attention->outputs_only ? cpu->pass->output_count : cpu->pass->row_count;
    if (out->rows == 0) {
        return;
    }

    size_t group_count = find_groups(cpu->cache, &layer, out->rows);
    size_t wanted_tasks = thread_pool_size(cpu->threads) * TASKS_PER_THREAD;
    size_t queries_per_group = out->rows / group_count;

    /* Few or large groups are cut by head, so that no thread is left with a long last task. */
    size_t runs = size_max(size_divide_up(wanted_tasks, group_count), queries_per_group / 2);
    layer.runs_per_group = size_min(head_count, runs);
    thread_pool_run(cpu->threads, group_count * layer.runs_per_group, attend_run, &layer);
}
