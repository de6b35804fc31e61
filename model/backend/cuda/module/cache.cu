/* The kernels that write the KV cache. */
#include "model/backend/cuda/module/cache.cuh"

constexpr unsigned WARPS = 4;
constexpr unsigned THREADS = WARPS * WARP_LANES;

/* RMS norm and then RoPE, in place, by one warp. A lane keeps to dimensions d and d + half. */
__device__ static void prepare_head(const cuda_attention &work, const struct norm &norm,
                                    float *head)
{
    unsigned size = work.head_size;
    unsigned half = size / 2;
    const float *turns = work.rope_table.data;

    float scale = 1.0F;
    if (norm.gain != nullptr) {
        float squares = 0.0F;
        for (unsigned d = own_lane(); d < size; d += WARP_LANES) {
            squares = fmaf(head[d], head[d], squares);
        }
        scale = 1.0F / sqrtf(fold_lanes<Sum>(squares) / (float)size + norm.epsilon);
        __syncwarp();
    }

    for (unsigned d = own_lane(); d < half; d += WARP_LANES) {
        float x = head[d];
        float y = head[half + d];
        if (norm.gain != nullptr) {
            x = x * scale * norm.gain[d];
            y = y * scale * norm.gain[half + d];
        }

        size_t turn = index_in(work.rope_table, blockIdx.x, d);
        float cosine = turns != nullptr ? turns[turn] : 1.0F;
        float sine = turns != nullptr ? turns[turn + half] : 0.0F;
        head[d] = x * cosine - y * sine;
        head[half + d] = y * cosine + x * sine;
    }
    __syncwarp();
}

template <typename Number>
__device__ static void store_head(const cuda_attention &work, unsigned kv_head, const float *key)
{
    constexpr float LARGEST_VALUE = 1e38F;
    const float *value = key + work.kv_head_count * work.head_size;

    pass_row row = work.rows[blockIdx.x];
    unsigned token = row.position % BLOCK_TOKENS;
    block_id block = work.blocks[row.table + row.position / BLOCK_TOKENS];
    Number *keys = keys_of<Number>(work, block, kv_head);
    Number *values = keys + BLOCK_TOKENS * work.padded_size;

    for (unsigned d = own_lane(); d < work.head_size; d += WARP_LANES) {
        /* Queries multiply the values that they may not see by zero, so all must be finite. A key
         * reaches only the queries that see it, and carries the fault instead. */
        bool is_sound = fabsf(value[d]) < LARGEST_VALUE;
        put(keys + Layout<Number>::key(token, d), is_sound ? key[d] : NAN);
        put(values + Layout<Number>::value(token, d, work.padded_size), is_sound ? value[d] : 0.0F);
    }
}

/* The grid is rows by heads. A warp takes a query head, or a key head and its values. */
template <typename Number> __global__ static void store(const cuda_attention work)
{
    unsigned index = blockIdx.y * WARPS + own_warp();
    if (index >= work.head_count + work.kv_head_count) {
        return;
    }

    bool is_key = index >= work.head_count;
    struct norm norm = is_key ? work.key_norm : work.query_norm;
    float *head = work.qkv.data + index_in(work.qkv, blockIdx.x, index * work.head_size);

    if (norm.gain != nullptr || work.rope_table.data != nullptr) {
        prepare_head(work, norm, head);
    }
    if (is_key) {
        store_head<Number>(work, index - work.head_count, head);
    }
}

void launch_store(cuda_queue *queue, const cuda_attention *work)
{
    dim3 grid(work->qkv.count, divide_up(work->head_count + work->kv_head_count, WARPS));
    launch(queue, queue->is_bf16 ? store<uint16_t> : store<float>, *work, grid, THREADS);
}

/* A thread makes every copy of its own 16 bytes of a block, which keeps the copies in order. */
__global__ static void copy_blocks(const cuda_copies work)
{
    size_t pieces = work.share_bytes / sizeof(uint4);
    size_t piece = blockIdx.x * THREADS + threadIdx.x;
    if (piece >= pieces) {
        return;
    }

    uint4 *layer = static_cast<uint4 *>(work.cache) + blockIdx.y * work.block_count * pieces;
    for (unsigned i = 0; i < work.count; i++) {
        layer[work.to[i] * pieces + piece] = layer[work.from[i] * pieces + piece];
    }
}

void launch_copy_blocks(cuda_queue *queue, const cuda_copies *work)
{
    dim3 grid(divide_up(work->share_bytes, THREADS * sizeof(uint4)), (unsigned)work->layer_count);
    launch(queue, copy_blocks, *work, grid, THREADS);
}
