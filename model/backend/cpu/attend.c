/* One layer's attention, spread over threads: first every row stores its keys and values, and then
 * each task takes one tile of the plan through one key and value head. */
#include "model/backend/cpu/attend.h"

#include "base/bounds.h"
#include "base/exact.h"
#include "model/backend/cpu/cache.h"

enum {
    STORE_PREFETCH_ROWS = 2
};

struct layer {
    const struct cpu_backend *cpu;
    const struct cpu_cache *cache; /* the layer's group of it */
    const struct attention *attention;
    const struct activations *qkv;
    const struct activations *out;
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

    if (norm->gain != NULL && !layer->attention->has_wide_norms) {
        layer->cpu->kernels->normalise(norm, EPILOGUE_STORE, head, head, head_size);
    }
    if (rope_table != NULL) {
        const float *rotation = rope_table->data + row * rope_table->stride;
        layer->cpu->kernels->rotate(rotation, head, rope_table->width);
    }
}

static void normalise_across_heads(void *context, size_t row, size_t thread)
{
    (void)thread;
    const struct layer *layer = context;
    const struct attention_shape *shape = &layer->cache->shape;
    const struct cpu_kernels *kernels = layer->cpu->kernels;
    float *queries = head_of_row(layer, row, 0);
    float *keys = head_of_row(layer, row, shape->head_count);

    kernels->normalise(&layer->attention->query_norm, EPILOGUE_STORE, queries, queries,
                       shape->head_count * shape->head_size);
    kernels->normalise(&layer->attention->key_norm, EPILOGUE_STORE, keys, keys,
                       shape->kv_head_count * shape->head_size);
}

static void grow_query(const struct layer *layer, size_t row, float *query)
{
    const struct query_growth *growth = &layer->attention->query_growth;
    size_t periods = growth->rate != 0 ? layer->cpu->pass->rows[row].position / growth->period : 0;
    if (periods > 0) {
        struct scaling scaling = {.factor = 1 + growth->rate * (float)exact_log1p((double)periods)};
        layer->cpu->kernels->rescale(&scaling, EPILOGUE_STORE, query, query,
                                     layer->cache->shape.head_size);
    }
}

static struct key_statistics statistics_of(const struct layer *layer, size_t head)
{
    const struct attention *attention = layer->attention;
    size_t offset = head * layer->cache->shape.head_size;
    return (struct key_statistics){
        .centres = attention->key_centres != NULL ? attention->key_centres + offset : NULL,
        .spreads = attention->key_spreads != NULL ? attention->key_spreads + offset : NULL,
    };
}

static char *cached_head_of_row(const struct layer *layer, size_t row, size_t head)
{
    const struct pass *pass = layer->cpu->pass;
    const block_id *table = pass_table(pass, layer->attention->group, row);
    block_id block = table[pass->rows[row].position / KV_BLOCK_TOKENS];
    return cpu_cache_head(layer->cache, block, layer->attention->layer, head);
}

static void store_row(const struct layer *layer, size_t row, size_t head, size_t thread)
{
    const struct attention_shape *shape = &layer->cache->shape;
    float *key = head_of_row(layer, row, shape->head_count + head);
    prepare_head(layer, &layer->attention->key_norm, row, key);

    float *value = head_of_row(layer, row, shape->head_count + shape->kv_head_count + head);
    const struct norm *value_norm = &layer->attention->value_norm;
    if (value_norm->gain != NULL) {
        layer->cpu->kernels->normalise(value_norm, EPILOGUE_STORE, value, value, shape->head_size);
    }

    size_t later_row = size_min(row + STORE_PREFETCH_ROWS, layer->qkv->rows - 1);
    struct cache_entry entry = {
        .key = key,
        .value = value,
        .head_size = shape->head_size,
        .keys = statistics_of(layer, head),
        .head = cached_head_of_row(layer, row, head),
        .slot = layer->cpu->pass->rows[row].position % KV_BLOCK_TOKENS,
        .later_head = cached_head_of_row(layer, later_row, head),
        .scratch = layer->cache->scratch + thread * layer->cache->scratch_bytes,
    };
    layer->cpu->attention->store(&entry);
}

/* A task is one head of a band of rows: the rows of one block share their keys' cache lines. */
static void store_band(void *context, size_t task, size_t thread)
{
    const struct layer *layer = context;
    size_t head_count = layer->cache->shape.kv_head_count;
    size_t first = task / head_count * KV_BLOCK_TOKENS;

    for (size_t row = first; row < size_min(first + KV_BLOCK_TOKENS, layer->qkv->rows); row++) {
        store_row(layer, row, task % head_count, thread);
    }
}

static void add_queries(const struct layer *layer, const struct planned_tile *planned,
                        size_t kv_head, struct attention_tile *tile)
{
    const struct query_set *set = &layer->cache->plan.queries;
    tile->query_count = planned->query_count;

    for (size_t i = 0; i < planned->query_count; i++) {
        size_t query = planned->first_query + i;
        size_t out_row = query / set->queries_per_row;
        size_t head = kv_head * set->queries_per_row + query % set->queries_per_row;
        size_t row = query_set_pass_row(set, out_row);

        float *values = head_of_row(layer, layer->attention->borrows_keys ? out_row : row, head);
        prepare_head(layer, &layer->attention->query_norm, row, values);
        grow_query(layer, row, values);

        tile->queries[i] = values;
        tile->outs[i] = layer->out->data + out_row * layer->out->stride + head * tile->head_size;
        tile->seen[i] = query_set_seen(set, out_row);
        tile->sinks[i] = layer->attention->sinks != NULL ? layer->attention->sinks + head : NULL;
    }
}

static void apply_gates(const struct layer *layer, const struct attention_tile *tile)
{
    /* A head's gates lie as far behind its query as the row is wide without any. */
    const struct attention_shape *shape = &layer->cache->shape;
    size_t distance = (shape->head_count + 2 * shape->kv_head_count) * shape->head_size;

    for (size_t i = 0; i < tile->query_count; i++) {
        layer->cpu->kernels->gate(tile->queries[i] + distance, tile->outs[i], shape->head_size);
    }
}

static void attend_tile(void *context, size_t task, size_t thread)
{
    const struct layer *layer = context;
    const struct cpu_cache *cache = layer->cache;
    size_t head_count = cache->shape.kv_head_count;
    size_t head = task % head_count;
    size_t next_task = size_min(task + 1, cache->plan.tile_count * head_count - 1);
    const struct planned_tile *planned = &cache->plan.tiles[task / head_count];

    /* Clearing its arrays would take longer than a short tile's arithmetic. */
    struct attention_tile tile;
    tile.spans = cache->plan.spans + planned->first_span;
    tile.span_count = planned->span_count;
    tile.cache = cpu_cache_head(cache, 0, layer->attention->layer, head);
    tile.block_stride = cache->block_stride;
    tile.next_span = cache->plan.spans + cache->plan.tiles[next_task / head_count].first_span;
    tile.next_cache = cpu_cache_head(cache, 0, layer->attention->layer, next_task % head_count);
    tile.head_size = cache->shape.head_size;
    tile.scale = layer->attention->scale;
    tile.keys = statistics_of(layer, head);
    tile.scratch = cache->scratch + thread * cache->scratch_bytes;
    tile.scores = cache->scores + thread * cache->score_count;

    add_queries(layer, planned, head, &tile);
    layer->cpu->attention->attend(&tile);
    if (layer->attention->has_gate) {
        apply_gates(layer, &tile);
    }
}

/* Large tiles read the cache least often, but every thread needs one. */
static struct tile_limits choose_limits(const struct layer *layer, const struct query_set *queries)
{
    const struct attention_kernels *kernels = layer->cpu->attention;
    size_t query_count = query_set_row_count(queries) * layer->cache->shape.head_count;
    size_t per_thread = size_divide_up(query_count, thread_pool_size(layer->cpu->threads));

    return (struct tile_limits){
        .queries = size_min(kernels->tile_queries, per_thread),
        .scores = kernels->keeps_scores ? layer->cache->score_count : SIZE_MAX,
    };
}

void cpu_attend(struct backend *backend, const struct attention *attention, struct activations *qkv,
                struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    struct cpu_cache *cache = cpu->caches[attention->group];
    size_t head_count = cache->shape.kv_head_count;
    struct layer layer = {
        .cpu = cpu, .cache = cache, .attention = attention, .qkv = qkv, .out = out};

    if (attention->has_wide_norms) {
        thread_pool_run(cpu->threads, qkv->rows, normalise_across_heads, &layer);
    }
    if (!attention->borrows_keys) {
        size_t band_count = size_divide_up(qkv->rows, KV_BLOCK_TOKENS);
        thread_pool_run(cpu->threads, band_count * head_count, store_band, &layer);
    }

    struct query_set queries = {
        .pass = cpu->pass,
        .group = attention->group,
        .window = attention->window,
        .outputs_only = attention->outputs_only,
        .queries_per_row = cache->shape.head_count / head_count,
    };
    out->rows = query_set_row_count(&queries);
    attention_plan_update(&cache->plan, &queries, choose_limits(&layer, &queries));
    thread_pool_run(cpu->threads, cache->plan.tile_count * head_count, attend_tile, &layer);
}
