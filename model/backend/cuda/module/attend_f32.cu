/* Attention in float32. Each key and value is loaded once for all the queries of a tile. For the
 * scores, two lanes take a token, and alternate quads of its key; for the mixing, a lane takes
 * every 32nd dimension. */
#include "model/backend/cuda/module/attend.cuh"

namespace
{

constexpr unsigned QUERIES = CUDA_TILE_QUERIES_F32;

template <unsigned SIZE> struct Shared {
    float query_values[QUERIES][SIZE];
    float weights[WARPS][QUERIES][BLOCK_TOKENS];
    Query queries[QUERIES];
    Merger<QUERIES, SIZE> merger;

    __device__ void load_queries(const cuda_attention &work, const cuda_tile &tile)
    {
        for (unsigned index = own_warp(); index < tile.query_count; index += WARPS) {
            Query query = query_of(work, tile, index);
            for (unsigned d = own_lane(); d < SIZE; d += WARP_LANES) {
                query_values[index][d] = query_at(work, query, d);
            }
            if (own_lane() == 0) {
                queries[index] = query;
            }
        }
    }
};

/* One lane's registers. Loops over queries are unrolled, so that these arrays stay registers. */
template <unsigned SIZE> struct Lane {
    static constexpr unsigned KEY_QUADS = SIZE / QUAD / 2;
    static constexpr unsigned DIMENSIONS = SIZE / WARP_LANES;

    unsigned count; /* of queries */
    Softmax softmax[QUERIES];
    float mixed[QUERIES][DIMENSIONS] = {};

    __device__ __forceinline__ void multiply_keys(const Shared<SIZE> &shared, const float *keys,
                                                  float (&products)[QUERIES]) const
    {
#pragma unroll 8
        for (unsigned i = 0; i < KEY_QUADS; i++) {
            Quad key = load_quad(keys + (i * WARP_LANES + own_lane()) * QUAD);
            unsigned first = (2 * i + own_lane() / BLOCK_TOKENS) * QUAD;
#pragma unroll
            for (unsigned q = 0; q < QUERIES; q++) {
                Quad query = q < count ? load_quad(&shared.query_values[q][first]) : Quad{};
#pragma unroll
                for (unsigned d = 0; d < QUAD; d++) {
                    products[q] = fmaf(query.at[d], key.at[d], products[q]);
                }
            }
        }
    }

    __device__ __forceinline__ void weigh(Shared<SIZE> &shared, unsigned q, float half_product,
                                          float scale, unsigned first_position)
    {
        unsigned token = own_lane() % BLOCK_TOKENS;
        float product = half_product + __shfl_xor_sync(ALL_LANES, half_product, BLOCK_TOKENS);
        float score = shared.queries[q].sees(first_position + token) ? product * scale : -INFINITY;

        float factor = softmax[q].raise(fold_lanes<Highest, BLOCK_TOKENS>(score));
#pragma unroll
        for (unsigned d = 0; d < DIMENSIONS; d++) {
            mixed[q][d] *= factor;
        }

        float weight = softmax[q].weight_of(score);
        softmax[q].total += weight;
        if (own_lane() < BLOCK_TOKENS) {
            shared.weights[own_warp()][q][token] = weight;
        }
    }

    __device__ __forceinline__ void mix_values(const Shared<SIZE> &shared, const float *values)
    {
#pragma unroll 8
        for (unsigned token = 0; token < BLOCK_TOKENS; token++) {
            float value[DIMENSIONS];
#pragma unroll
            for (unsigned d = 0; d < DIMENSIONS; d++) {
                value[d] = values[token * SIZE + d * WARP_LANES + own_lane()];
            }
#pragma unroll
            for (unsigned q = 0; q < QUERIES; q++) {
                float weight = q < count ? shared.weights[own_warp()][q][token] : 0.0F;
#pragma unroll
                for (unsigned d = 0; d < DIMENSIONS; d++) {
                    mixed[q][d] = fmaf(weight, value[d], mixed[q][d]);
                }
            }
        }
    }

    __device__ __forceinline__ void take_block(Shared<SIZE> &shared, const float *head, float scale,
                                               unsigned first_position)
    {
        float products[QUERIES] = {};
        multiply_keys(shared, head, products);
#pragma unroll
        for (unsigned q = 0; q < QUERIES; q++) {
            if (q < count) {
                weigh(shared, q, products[q], scale, first_position);
            }
        }
        __syncwarp();

        mix_values(shared, head + BLOCK_TOKENS * SIZE);
        __syncwarp();
    }

    __device__ __forceinline__ void report(Merger<QUERIES, SIZE> &merger) const
    {
#pragma unroll
        for (unsigned q = 0; q < QUERIES; q++) {
            float total = q < count ? fold_lanes<Sum, BLOCK_TOKENS>(softmax[q].total) : 0.0F;
            if (own_lane() == 0) {
                merger.report(q, softmax[q].best, total);
            }
        }
    }

    __device__ __forceinline__ void take_shares(const Merger<QUERIES, SIZE> &merger)
    {
#pragma unroll
        for (unsigned q = 0; q < QUERIES; q++) {
            float share = q < count ? merger.share_of(q) : 0.0F;
#pragma unroll
            for (unsigned d = 0; d < DIMENSIONS; d++) {
                mixed[q][d] *= share;
            }
        }
    }

    __device__ __forceinline__ void contribute(Merger<QUERIES, SIZE> &merger) const
    {
#pragma unroll
        for (unsigned i = 0; i < QUERIES * DIMENSIONS; i++) {
            unsigned q = i / DIMENSIONS;
            if (q < count) {
                merger.add(q, i % DIMENSIONS * WARP_LANES + own_lane(), mixed[q][i % DIMENSIONS]);
            }
        }
    }
};

template <unsigned SIZE>
__global__ void __launch_bounds__(THREADS) attend_f32(const cuda_attention work)
{
    Shared<SIZE> &shared = shared_as<Shared<SIZE>>();
    const cuda_tile tile = work.tiles[blockIdx.x];
    shared.load_queries(work, tile);
    __syncthreads();

    Lane<SIZE> lane;
    lane.count = tile.query_count;
    for (unsigned i = first_block(work, tile); i * BLOCK_TOKENS <= tile.most_position; i += WARPS) {
        const float *head = keys_of<float>(work, work.blocks[tile.table + i], blockIdx.y);
        lane.take_block(shared, head, work.scale, i * BLOCK_TOKENS);
    }

    lane.report(shared.merger);
    __syncthreads();

    lane.take_shares(shared.merger);
    for (unsigned turn = 0; turn < WARPS; turn++) {
        if (turn == own_warp()) {
            lane.contribute(shared.merger);
        }
        __syncthreads();
    }
    shared.merger.write(work, tile);
}

template <unsigned SIZE> struct KernelF32 {
    static void start(cuda_queue *queue, const cuda_attention &work, dim3 grid)
    {
        launch(queue, attend_f32<SIZE>, work, grid, THREADS, sizeof(Shared<SIZE>));
    }
};

} // namespace

void launch_attend_f32(cuda_queue *queue, const cuda_attention *work)
{
    launch_for_size<KernelF32>(queue, *work);
}
