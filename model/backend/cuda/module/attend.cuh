/* What the two attention kernels share. Prefill and decode are one kernel, so they agree.
 *
 * The grid is tiles by key and value heads. Warp w takes the blocks whose number in the sequence is
 * w modulo WARPS, with a running softmax (Milakov and Gimelshein, 2018), and the warps' parts are
 * merged in order. A block that a query may not see changes none of its bits, so it does not matter
 * which other queries share its tile. */
#pragma once

#include "model/backend/cuda/module/cache.cuh"

constexpr unsigned WARPS = 4;
constexpr unsigned THREADS = WARPS * WARP_LANES;

/* The positions [start, end), and the query that sees them; none beyond the tile's count. */
struct Query {
    const float *values;
    unsigned start;
    unsigned end;

    __device__ bool sees(unsigned position) const
    {
        return position >= start && position < end;
    }
};

struct QueryPlace {
    unsigned out_row;
    unsigned column;
};

__device__ inline QueryPlace place_of(const cuda_attention &work, const cuda_tile &tile,
                                      unsigned index)
{
    unsigned group = work.head_count / work.kv_head_count;
    unsigned query = tile.first_query + index;
    return {query / group, (blockIdx.y * group + query % group) * work.head_size};
}

__device__ inline unsigned window_start(const cuda_attention &work, unsigned position)
{
    return work.window > 0 && position >= work.window ? position + 1 - work.window : 0;
}

__device__ inline Query query_of(const cuda_attention &work, const cuda_tile &tile, unsigned index)
{
    if (index >= tile.query_count) {
        return {nullptr, 0, 0};
    }

    QueryPlace place = place_of(work, tile, index);
    unsigned row = work.sources != nullptr ? work.sources[place.out_row] : place.out_row;
    unsigned position = work.rows[row].position;
    const float *values = work.qkv.data + index_in(work.qkv, row, place.column);
    return {values, window_start(work, position), position + 1};
}

__device__ inline float query_at(const cuda_attention &work, const Query &query, unsigned dimension)
{
    return query.values != nullptr && dimension < work.head_size ? query.values[dimension] : 0.0F;
}

/* The warp's first block; its others follow at steps of WARPS. */
__device__ inline unsigned first_block(const cuda_attention &work, const cuda_tile &tile)
{
    unsigned first = window_start(work, tile.least_position) / BLOCK_TOKENS;
    return first + (own_warp() + WARPS - first % WARPS) % WARPS;
}

/* One query's softmax over the blocks so far. */
struct Softmax {
    float best = -INFINITY;
    float total = 0.0F; /* over this lane's tokens */

    __device__ float weight_of(float score) const
    {
        return expf(score - (best == -INFINITY ? 0.0F : best));
    }

    /* Returns the factor by which the sums so far must shrink. */
    __device__ float raise(float best_of_block)
    {
        float before = best;
        best = fmaxf(best, best_of_block);
        float factor = weight_of(before);
        total *= factor;
        return factor;
    }
};

/* Shared memory in which the warps' parts become the tile's output. */
template <unsigned QUERIES, unsigned SIZE> struct Merger {
    float best[WARPS][QUERIES];
    float total[WARPS][QUERIES];
    float mixed[QUERIES][SIZE + 8]; /* the excess spreads the queries over the banks */

    __device__ void report(unsigned query, float warp_best, float warp_total)
    {
        best[own_warp()][query] = warp_best;
        total[own_warp()][query] = warp_total;
    }

    /* What this warp's sums count for, once all have reported. */
    __device__ float share_of(unsigned query) const
    {
        Softmax whole;
        for (unsigned warp = 0; warp < WARPS; warp++) {
            whole.best = fmaxf(whole.best, best[warp][query]);
        }
        for (unsigned warp = 0; warp < WARPS; warp++) {
            whole.total = fmaf(total[warp][query], whole.weight_of(best[warp][query]), whole.total);
        }
        return whole.weight_of(best[own_warp()][query]) / whole.total;
    }

    /* The warps must take turns at this, in order. */
    __device__ void add(unsigned query, unsigned dimension, float part)
    {
        mixed[query][dimension] = own_warp() == 0 ? part : mixed[query][dimension] + part;
    }

    __device__ void write(const cuda_attention &work, const cuda_tile &tile) const
    {
        for (unsigned query = own_warp(); query < tile.query_count; query += WARPS) {
            QueryPlace place = place_of(work, tile, query);
            size_t first = index_in(work.out, place.out_row, place.column);

            for (unsigned d = own_lane(); d < work.head_size; d += WARP_LANES) {
                work.out.data[first + d] = mixed[query][d];
                if (work.out.narrow != nullptr) {
                    work.out.narrow[first + d] = narrow(mixed[query][d]);
                }
            }
        }
    }
};

/* `Kernel<SIZE>::start` is called for the padded size of a head. */
template <template <unsigned> class Kernel>
void launch_for_size(cuda_queue *queue, const cuda_attention &work)
{
    static_assert(CUDA_LEAST_HEAD_SIZE == 32 && CUDA_MOST_HEAD_SIZE == 256, "sizes are missing");
    dim3 grid(work.tile_count, work.kv_head_count);

    switch (work.padded_size) {
    case 32:
        return Kernel<32>::start(queue, work, grid);
    case 64:
        return Kernel<64>::start(queue, work, grid);
    case 128:
        return Kernel<128>::start(queue, work, grid);
    default:
        return Kernel<256>::start(queue, work, grid);
    }
}
