/* Neighbouring rows whose sequences start with the same block form a group: the rows of one prompt,
 * or sequences with a common prefix. A task takes a group through its key and value heads one by
 * one, so that a shared head is read from memory once and then found in the processor's cache. */
#include "model/backend/cpu/attend.h"

#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/cache.h"

enum {
    GROUP_MAX_ROWS = 64,
    TASKS_PER_THREAD = 4,
    STORE_PREFETCH_ROWS = 2,
};

/* One layer's attention. */
struct layer {
    const struct cpu_backend *cpu;
    struct cpu_cache *cache; /* the layer's group of it */
    const struct attention *attention;
    const struct activations *qkv;
    const struct activations *out;
    size_t queries_per_head; /* of one row, for each key and value head */
    size_t runs_per_group;   /* a task is one run of a group's heads */
};

/* Heads are numbered through a row of `qkv`: the queries, then the keys, then the values. */
static float *head_of_row(const struct layer *layer, size_t row, size_t head)
{
    return layer->qkv->data + row * layer->qkv->stride + head * layer->cache->shape.head_size;
}

static void prepare_head(const struct layer *layer, const struct norm *norm, size_t row,
                         float *head)
{
    const struct activations *rope_table = layer->attention->rope_table;
    size_t head_size = layer->cache->shape.head_size;

    if (norm->gain != NULL) {
        layer->cpu->kernels->normalise(norm, EPILOGUE_STORE, head, head, head_size);
    }
    if (rope_table != NULL) {
        layer->cpu->kernels->rotate(rope_table->data + row * rope_table->stride, head, head_size);
    }
}

static float *keys_of_row(const struct layer *layer, size_t row, size_t head)
{
    const struct pass *pass = layer->cpu->pass;
    const block_id *table = pass_table(pass, layer->attention->group, row);
    block_id block = table[pass->rows[row].position / KV_BLOCK_TOKENS];
    return cpu_cache_head(layer->cache, block, layer->attention->layer, head);
}

/* A key goes into one cache line for each dimension, and stores alone would miss them in turn. */
static void store_row(const struct layer *layer, size_t row, size_t head)
{
    const struct cpu_cache *cache = layer->cache;
    size_t later_row = size_min(row + STORE_PREFETCH_ROWS, layer->qkv->rows - 1);
    const float *later_keys = keys_of_row(layer, later_row, head);
    size_t head_size = cache->shape.head_size;

    size_t key_head = cache->shape.head_count + head;
    float *key = head_of_row(layer, row, key_head);
    const float *value = head_of_row(layer, row, key_head + cache->shape.kv_head_count);
    prepare_head(layer, &layer->attention->key_norm, row, key);

    size_t slot = layer->cpu->pass->rows[row].position % KV_BLOCK_TOKENS;
    float *keys = keys_of_row(layer, row, head);
    float *values = keys + cache->padded_size * KV_BLOCK_TOKENS;

    for (size_t d = 0; d < head_size; d++) {
        __builtin_prefetch(later_keys + d * KV_BLOCK_TOKENS, 1, 2);
        keys[d * KV_BLOCK_TOKENS + slot] = key[d];
    }
    memcpy(values + slot * cache->padded_size, value, head_size * sizeof *value);
}

/* A task is one head of a band of rows: the rows of one block share their keys' cache lines. */
static void store_band(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct layer *layer = context;
    size_t head_count = layer->cache->shape.kv_head_count;
    size_t first = task / head_count * GROUP_MAX_ROWS;

    for (size_t row = first; row < size_min(first + GROUP_MAX_ROWS, layer->qkv->rows); row++) {
        store_row(layer, row, task % head_count);
    }
}

/* The row of the pass that gives a row of the output. */
static size_t source_row(const struct layer *layer, size_t out_row)
{
    return layer->attention->outputs_only ? layer->cpu->pass->outputs[out_row] : out_row;
}

static const block_id *table_of(const struct layer *layer, size_t out_row)
{
    return pass_table(layer->cpu->pass, layer->attention->group, source_row(layer, out_row));
}

static size_t length_of(const struct layer *layer, size_t out_row)
{
    return layer->cpu->pass->rows[source_row(layer, out_row)].position + 1;
}

/* The first position that it sees. Its table may have no blocks for earlier ones. */
static size_t start_of(const struct layer *layer, size_t out_row)
{
    size_t length = length_of(layer, out_row);
    size_t window = layer->attention->window;
    return window > 0 && length > window ? length - window : 0;
}

/* The end of the blocks that are the same for all queries, from the first that all of them see. */
static size_t count_shared_blocks(const struct attention_tile *tile)
{
    if (tile->query_count == 1) {
        return 0;
    }

    size_t first = 0;
    for (size_t q = 0; q < tile->query_count; q++) {
        first = size_max(first, tile->starts[q] / KV_BLOCK_TOKENS);
    }

    size_t shared = size_divide_up(tile->lengths[0], KV_BLOCK_TOKENS);
    for (size_t q = 1; q < tile->query_count; q++) {
        size_t limit = size_min(shared, size_divide_up(tile->lengths[q], KV_BLOCK_TOKENS));
        shared = first;
        while (shared < limit && tile->tables[q][shared] == tile->tables[0][shared]) {
            shared++;
        }
    }
    return shared;
}

/* A key and value head's queries are numbered row by row, and within a row head by head. */
static void add_query(const struct layer *layer, size_t kv_head, size_t query, size_t slot,
                      struct attention_tile *tile)
{
    size_t out_row = query / layer->queries_per_head;
    size_t head = kv_head * layer->queries_per_head + query % layer->queries_per_head;
    size_t row = source_row(layer, out_row);

    float *values = head_of_row(layer, row, head);
    prepare_head(layer, &layer->attention->query_norm, row, values);

    tile->queries[slot] = values;
    tile->tables[slot] = table_of(layer, out_row);
    tile->starts[slot] = start_of(layer, out_row);
    tile->lengths[slot] = length_of(layer, out_row);
    tile->outs[slot] = layer->out->data + out_row * layer->out->stride + head * tile->head_size;
}

static void attend_tile(const struct layer *layer, size_t head, size_t first_query, size_t count,
                        size_t thread)
{
    const struct cpu_cache *cache = layer->cache;
    size_t scratch_stride = cache->score_floats + cache->padded_size;

    struct attention_tile tile = {
        .query_count = count,
        .cache = cpu_cache_head(cache, 0, layer->attention->layer, head),
        .block_stride = cache->block_stride,
        .head_size = cache->shape.head_size,
        .padded_size = cache->padded_size,
        .scale = layer->attention->scale,
    };
    for (size_t q = 0; q < count; q++) {
        add_query(layer, head, first_query + q, q, &tile);
        tile.scores[q] = cache->scratch + (thread * TILE_MAX_QUERIES + q) * scratch_stride;
        tile.sums[q] = tile.scores[q] + cache->score_floats;
    }
    tile.shared_blocks = count_shared_blocks(&tile);

    layer->cpu->kernels->attend(&tile);
}

static void attend_run(void *context, size_t task, size_t thread)
{
    const struct layer *layer = context;
    const struct cpu_cache *cache = layer->cache;

    size_t group = task / layer->runs_per_group;
    size_t first_query = cache->group_starts[group] * layer->queries_per_head;
    size_t end_query = cache->group_starts[group + 1] * layer->queries_per_head;

    size_t run = task % layer->runs_per_group;
    size_t first_head = cache->shape.kv_head_count * run / layer->runs_per_group;
    size_t end_head = cache->shape.kv_head_count * (run + 1) / layer->runs_per_group;

    for (size_t head = first_head; head < end_head; head++) {
        for (size_t query = first_query; query < end_query; query += TILE_MAX_QUERIES) {
            attend_tile(layer, head, query, size_min(TILE_MAX_QUERIES, end_query - query), thread);
        }
    }
}

/* Whether two rows are of one sequence, or have the same block where both first see one. */
static bool read_alike(const struct layer *layer, size_t a, size_t b)
{
    const block_id *table = table_of(layer, a);
    const block_id *other = table_of(layer, b);
    size_t start = size_max(start_of(layer, a), start_of(layer, b));
    bool overlap = start < size_min(length_of(layer, a), length_of(layer, b));

    size_t first = start / KV_BLOCK_TOKENS;
    return table == other || (overlap && table[first] == other[first]);
}

static size_t find_groups(struct cpu_cache *cache, const struct layer *layer, size_t row_count)
{
    cache->group_starts = memory_grow(cache->group_starts, &cache->group_capacity, row_count + 1,
                                      sizeof *cache->group_starts);

    size_t group_count = 0;
    size_t start = 0;
    for (size_t row = 0; row < row_count; row++) {
        if (row == 0 || row - start == GROUP_MAX_ROWS || !read_alike(layer, row, start)) {
            start = row;
            cache->group_starts[group_count++] = start;
        }
    }
    cache->group_starts[group_count] = row_count;
    return group_count;
}

void cpu_attend(struct backend *backend, const struct attention *attention, struct activations *qkv,
                struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    struct cpu_cache *cache = cpu->caches[attention->group];
    size_t head_count = cache->shape.kv_head_count;
    struct layer layer = {
        .cpu = cpu, .cache = cache, .attention = attention, .qkv = qkv, .out = out};
    layer.queries_per_head = cache->shape.head_count / head_count;

    size_t band_count = size_divide_up(qkv->rows, GROUP_MAX_ROWS);
    thread_pool_run(cpu->threads, band_count * head_count, store_band, &layer);

    out->rows = attention->outputs_only ? cpu->pass->output_count : cpu->pass->row_count;
    if (out->rows == 0) {
        return;
    }

    size_t group_count = find_groups(cache, &layer, out->rows);
    size_t wanted_tasks = thread_pool_size(cpu->threads) * TASKS_PER_THREAD;
    size_t rows_per_group = out->rows / group_count;

    /* Few or large groups are cut by head, so that no thread is left with a long last task. */
    size_t runs = size_max(size_divide_up(wanted_tasks, group_count), rows_per_group / 2);
    layer.runs_per_group = size_min(head_count, runs);
    thread_pool_run(cpu->threads, group_count * layer.runs_per_group, attend_run, &layer);
}
