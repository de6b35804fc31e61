/* Attention on the tensor cores, after FlashAttention-2 (Dao, 2023). A tile's 16 queries are the
 * rows of both products, and the cache is already laid out as their right operands, so keys and
 * values never pass through shared memory. A lane works for two queries: g and g + 8, where g is
 * lane / 4. See tensor_core.cuh for its columns. */
#include "model/backend/cuda/module/attend.cuh"
#include "model/backend/cuda/module/tensor_core.cuh"

namespace
{

constexpr unsigned QUERIES = CUDA_TILE_QUERIES_BF16;
constexpr unsigned LANES_PER_QUERY = 4;

__device__ unsigned own_query(unsigned which)
{
    return own_lane() / LANES_PER_QUERY + 8 * which;
}

__device__ unsigned own_column()
{
    return own_lane() % LANES_PER_QUERY * 2;
}

/* One lane's registers. */
template <unsigned SIZE> struct Lane {
    static constexpr unsigned SQUARES = SIZE / 16;
    /* Values are asked for along with the keys, as far as there are registers to hold them. */
    static constexpr unsigned EARLY_SQUARES = SIZE <= 128 ? SQUARES : 1;

    Query queries[2];
    Softmax softmax[2];
    uint32_t operands[SQUARES][4]; /* the queries */
    float mixed[SIZE / 8][4] = {};

    __device__ __forceinline__ void load_queries(const cuda_attention &work, const cuda_tile &tile)
    {
        queries[0] = query_of(work, tile, own_query(0));
        queries[1] = query_of(work, tile, own_query(1));
#pragma unroll
        for (unsigned square = 0; square < SQUARES; square++) {
#pragma unroll
            for (unsigned word = 0; word < 4; word++) {
                const Query &query = queries[word % 2];
                unsigned d = square * 16 + word / 2 * 8 + own_column();
                operands[square][word] =
                    narrow_pair(query_at(work, query, d), query_at(work, query, d + 1));
            }
        }
    }

    /* Turns one query's scores into its half of the second product's left operand. */
    __device__ __forceinline__ void weigh(unsigned which, const float (&products)[2][4],
                                          float scale, unsigned first_position,
                                          uint32_t (&weights)[4])
    {
        float scores[4];
        float best = -INFINITY;
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            unsigned position = first_position + i / 2 * 8 + own_column() + i % 2;
            float score = products[i / 2][which * 2 + i % 2] * scale;
            scores[i] = queries[which].sees(position) ? score : -INFINITY;
            best = fmaxf(best, scores[i]);
        }

        float factor = softmax[which].raise(fold_lanes<Highest, LANES_PER_QUERY>(best));
#pragma unroll
        for (unsigned run = 0; run < SIZE / 8; run++) {
            mixed[run][which * 2] *= factor;
            mixed[run][which * 2 + 1] *= factor;
        }

#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            scores[i] = softmax[which].weight_of(scores[i]);
            softmax[which].total += scores[i];
        }
        weights[which] = narrow_pair(scores[0], scores[1]);
        weights[which + 2] = narrow_pair(scores[2], scores[3]);
    }

    __device__ __forceinline__ void take_block(const uint16_t *head, float scale,
                                               unsigned first_position)
    {
        const uint4 *keys = reinterpret_cast<const uint4 *>(head) + own_lane();
        const uint4 *values = keys + SQUARES * WARP_LANES;

        uint4 early[EARLY_SQUARES];
#pragma unroll
        for (unsigned square = 0; square < EARLY_SQUARES; square++) {
            early[square] = __ldg(values + square * WARP_LANES);
        }

        float products[2][4] = {};
#pragma unroll
        for (unsigned square = 0; square < SQUARES; square++) {
            uint4 key = __ldg(keys + square * WARP_LANES);
            mma_m16n8k16(products[0], operands[square], key.x, key.y);
            mma_m16n8k16(products[1], operands[square], key.z, key.w);
        }

        uint32_t weights[4];
        weigh(0, products, scale, first_position, weights);
        weigh(1, products, scale, first_position, weights);

#pragma unroll
        for (unsigned square = 0; square < SQUARES; square++) {
            uint4 value = square < EARLY_SQUARES ? early[square % EARLY_SQUARES]
                                                 : __ldg(values + square * WARP_LANES);
            mma_m16n8k16(mixed[2 * square], weights, value.x, value.y);
            mma_m16n8k16(mixed[2 * square + 1], weights, value.z, value.w);
        }
    }

    __device__ __forceinline__ void report(Merger<QUERIES, SIZE> &merger) const
    {
#pragma unroll
        for (unsigned which = 0; which < 2; which++) {
            float total = fold_lanes<Sum, LANES_PER_QUERY>(softmax[which].total);
            if (own_column() == 0) {
                merger.report(own_query(which), softmax[which].best, total);
            }
        }
    }

    __device__ __forceinline__ void contribute(Merger<QUERIES, SIZE> &merger, unsigned which,
                                               float share) const
    {
        if (queries[which].values == nullptr) {
            return;
        }
#pragma unroll
        for (unsigned i = 0; i < SIZE / 4; i++) {
            float part = mixed[i / 2][which * 2 + i % 2] * share;
            merger.add(own_query(which), i / 2 * 8 + own_column() + i % 2, part);
        }
    }
};

template <unsigned SIZE>
__global__ void __launch_bounds__(THREADS) attend_bf16(const cuda_attention work)
{
    Merger<QUERIES, SIZE> &merger = shared_as<Merger<QUERIES, SIZE>>();
    const cuda_tile tile = work.tiles[blockIdx.x];
    Lane<SIZE> lane;
    lane.load_queries(work, tile);

    for (unsigned i = first_block(work, tile); i * BLOCK_TOKENS <= tile.most_position; i += WARPS) {
        const uint16_t *head = keys_of<uint16_t>(work, work.blocks[tile.table + i], blockIdx.y);
        lane.take_block(head, work.scale, i * BLOCK_TOKENS);
    }

    lane.report(merger);
    __syncthreads();

    float shares[] = {merger.share_of(own_query(0)), merger.share_of(own_query(1))};
    for (unsigned turn = 0; turn < WARPS; turn++) {
        if (turn == own_warp()) {
            lane.contribute(merger, 0, shares[0]);
            lane.contribute(merger, 1, shares[1]);
        }
        __syncthreads();
    }
    merger.write(work, tile);
}

template <unsigned SIZE> struct KernelBf16 {
    static void start(cuda_queue *queue, const cuda_attention &work, dim3 grid)
    {
        launch(queue, attend_bf16<SIZE>, work, grid, THREADS, sizeof(Merger<QUERIES, SIZE>));
    }
};

} // namespace

void launch_attend_bf16(cuda_queue *queue, const cuda_attention *work)
{
    launch_for_size<KernelBf16>(queue, *work);
}
