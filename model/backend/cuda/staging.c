#include "model/backend/cuda/staging.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    LEAST_STAGE_BYTES = 1 << 20
};

/* A slot's own, as the host fills one while the other is still to be copied. */
struct stage {
    char *host;
    char *device;
    size_t capacity;
    size_t size;
};

struct cuda_staging {
    struct stage stages[PASS_SLOTS];
    struct cuda_tables tables;

    struct cuda_tile *tiles;
    size_t tile_count;
    size_t tile_capacity;
};

void cuda_staging_open(struct cuda_backend *cuda)
{
    cuda->staging = memory_allocate(1, sizeof *cuda->staging);
}

static void release_stage(struct cuda_backend *cuda, struct stage *stage)
{
    cuda->module->release_host(cuda->queue, stage->host);
    cuda->module->release(cuda->queue, stage->device);
}

void cuda_staging_close(struct cuda_backend *cuda)
{
    for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
        release_stage(cuda, &cuda->staging->stages[slot]);
    }
    free(cuda->staging->tiles);
    free(cuda->staging);
}

static struct cuda_tile *start_tile(struct cuda_staging *self, size_t query,
                                    const struct pass_row *row)
{
    self->tiles =
        memory_grow(self->tiles, &self->tile_capacity, self->tile_count + 1, sizeof *self->tiles);
    self->tiles[self->tile_count] = (struct cuda_tile){
        .first_query = (uint32_t)query,
        .table = row->table,
        .least_position = row->position,
        .most_position = row->position,
    };
    return &self->tiles[self->tile_count++];
}

/* Appends the tiles of the rows that `sources` lists, or of all. Returns how many they are. */
static size_t cut_tiles(struct cuda_backend *cuda, const uint32_t *sources, size_t row_count,
                        size_t queries_per_head)
{
    size_t tile_queries = cuda->is_bf16 ? CUDA_TILE_QUERIES_BF16 : CUDA_TILE_QUERIES_F32;
    size_t before = cuda->staging->tile_count;

    struct cuda_tile *tile = NULL;
    for (size_t query = 0; query < row_count * queries_per_head; query++) {
        size_t index = query / queries_per_head;
        const struct pass_row *row = &cuda->pass->rows[sources != NULL ? sources[index] : index];

        if (tile == NULL || tile->table != row->table || tile->query_count == tile_queries) {
            tile = start_tile(cuda->staging, query, row);
        }
        tile->query_count++;
        tile->least_position = (uint32_t)size_min(tile->least_position, row->position);
        tile->most_position = (uint32_t)size_max(tile->most_position, row->position);
    }
    return cuda->staging->tile_count - before;
}

/* Growing waits for the device, which is rare. */
static bool reserve(struct cuda_backend *cuda, struct stage *stage, size_t size)
{
    if (size > stage->capacity) {
        release_stage(cuda, stage);
        stage->capacity = size_max(2 * size, LEAST_STAGE_BYTES);
        stage->host = cuda->module->allocate_host(cuda->queue, stage->capacity);
        stage->device = cuda->module->allocate(cuda->queue, stage->capacity);
    }
    stage->size = 0;
    return stage->host != NULL && stage->device != NULL;
}

/* Returns its address on the device. All arrays are of 32-bit words, so none needs padding. */
static const void *append(struct stage *stage, const void *array, size_t size)
{
    const void *place = stage->device + stage->size;
    if (size > 0) {
        memcpy(stage->host + stage->size, array, size);
        stage->size += size;
    }
    return place;
}

void cuda_staging_upload(struct cuda_backend *cuda, size_t queries_per_head)
{
    struct cuda_staging *self = cuda->staging;
    const struct pass *pass = cuda->pass;
    struct cuda_tables *tables = &self->tables;
    struct stage *stage = &self->stages[pass->slot];

    self->tile_count = 0;
    tables->of_rows.count = cut_tiles(cuda, NULL, pass->row_count, queries_per_head);
    tables->of_outputs.count = cut_tiles(cuda, pass->outputs, pass->output_count, queries_per_head);

    size_t row_bytes = pass->row_count * sizeof *pass->rows;
    size_t block_bytes = pass->group_count * pass->block_count * sizeof *pass->blocks;
    size_t output_bytes = pass->output_count * sizeof *pass->outputs;
    size_t scored_bytes = pass->scored_count * sizeof *pass->scored;
    size_t named_bytes = pass->scored_count * sizeof *pass->named;
    size_t tile_bytes = self->tile_count * sizeof *self->tiles;
    if (!reserve(cuda, stage,
                 row_bytes + block_bytes + output_bytes + scored_bytes + named_bytes +
                     tile_bytes)) {
        return;
    }

    tables->rows = append(stage, pass->rows, row_bytes);
    tables->blocks = append(stage, pass->blocks, block_bytes);
    tables->outputs = append(stage, pass->outputs, output_bytes);
    tables->scored = append(stage, pass->scored, scored_bytes);
    tables->named = append(stage, pass->named, named_bytes);
    tables->of_rows.tiles = append(stage, self->tiles, tile_bytes);
    tables->of_outputs.tiles = tables->of_rows.tiles + tables->of_rows.count;

    cuda->module->upload(cuda->queue, stage->device, stage->host, stage->size);
    /* Whatever later copies results to the host moves this mark on. */
    cuda->module->mark(cuda->queue, pass->slot);
}

const struct cuda_tables *cuda_staging_tables(const struct cuda_backend *cuda)
{
    return &cuda->staging->tables;
}
