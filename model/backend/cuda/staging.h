/* Sends all that the kernels need to know of a pass to the device, in one copy. */
#pragma once

#include "model/backend/cuda/state.h"

struct cuda_tile_list {
    const struct cuda_tile *tiles;
    size_t count;
};

/* The device's copies of the pass's arrays, and its queries cut into tiles. */
struct cuda_tables {
    const struct pass_row *rows;
    const block_id *blocks;
    const uint32_t *outputs;
    const uint32_t *scored;
    const token_id *named;

    struct cuda_tile_list of_rows;
    struct cuda_tile_list of_outputs;
};

void cuda_staging_open(struct cuda_backend *cuda);
void cuda_staging_close(struct cuda_backend *cuda);

/* A row has `queries_per_head` queries for each key and value head. */
void cuda_staging_upload(struct cuda_backend *cuda, size_t queries_per_head);

/* Of the pass that is being issued. */
const struct cuda_tables *cuda_staging_tables(const struct cuda_backend *cuda);
