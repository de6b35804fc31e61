/* Kernels in which no thread needs another: embeddings, RoPE tables, selections and epilogues.
 * The grid is rows by runs of columns, and a thread takes one quad. */
#include "model/backend/cuda/module/quad.cuh"

constexpr unsigned THREADS = 128;

template <typename Work>
static void launch_by_quads(cuda_queue *queue, void (*kernel)(Work), const Work &work)
{
    dim3 grid(work.out.count, divide_up(work.out.stride, THREADS * QUAD));
    launch(queue, kernel, work, grid, THREADS);
}

__device__ static unsigned own_column()
{
    return (blockIdx.y * THREADS + threadIdx.x) * QUAD;
}

template <typename Weight> __global__ static void embed(const cuda_embedding work)
{
    unsigned column = own_column();
    if (column >= work.out.stride) {
        return;
    }

    pass_row row = work.rows[blockIdx.x];
    size_t entry = work.by_position ? row.position : (size_t)row.token;
    const Weight *weights = static_cast<const Weight *>(work.table.data);

    Quad quad = {};
    if (work.by_position) {
        quad = load_quad(work.out.data + index_in(work.out, blockIdx.x, column));
    }
#pragma unroll
    for (unsigned i = 0; i < QUAD; i++) {
        quad.at[i] += work.scale * widen(weights[entry * work.table.inputs + column + i]);
    }
    store_quad(work.out, blockIdx.x, column, quad);
}

void launch_embed(cuda_queue *queue, const cuda_embedding *work)
{
    launch_by_quads(queue, queue->is_bf16 ? embed<uint16_t> : embed<float>, *work);
}

__global__ static void turn(const cuda_rotation work)
{
    unsigned column = own_column();
    if (column >= work.out.stride) {
        return;
    }

    unsigned half = work.out.width / 2;
    Quad quad;
#pragma unroll
    for (unsigned i = 0; i < QUAD; i++) {
        /* Rounded to a float, as it was in training. */
        float angle = (float)work.rows[blockIdx.x].position * work.frequencies[(column + i) % half];
        quad.at[i] = column + i < half ? cosf(angle) : sinf(angle);
    }
    store_quad(work.out, blockIdx.x, column, quad);
}

void launch_rope_table(cuda_queue *queue, const cuda_rotation *work)
{
    launch_by_quads(queue, turn, *work);
}

__global__ static void select_rows(const cuda_selection work)
{
    unsigned column = own_column();
    if (column < work.out.stride) {
        Quad quad = load_quad(work.in + index_in(work.out, work.chosen[blockIdx.x], column));
        store_quad(work.out, blockIdx.x, column, quad);
    }
}

void launch_select(cuda_queue *queue, const cuda_selection *work)
{
    launch_by_quads(queue, select_rows, *work);
}

__device__ static float times_sigmoid(float y, float of)
{
    return y / (1.0F + expf(-of));
}

__device__ static float apply_epilogue(enum epilogue epilogue, float y, float before)
{
    constexpr float TWICE_ROOT_OF_TWO_OVER_PI = 1.5957691216F;

    switch (epilogue) {
    case EPILOGUE_MULTIPLY:
        return y * before;
    case EPILOGUE_GELU:
        /* (1 + tanh(x)) / 2 = sigmoid(2x) */
        return times_sigmoid(y, TWICE_ROOT_OF_TWO_OVER_PI * fmaf(0.044715F * y * y, y, y));
    case EPILOGUE_SILU:
        return times_sigmoid(y, y);
    default:
        return y;
    }
}

__global__ static void end_product(const cuda_epilogue work)
{
    unsigned column = own_column();
    if (column >= work.out.stride) {
        return;
    }

    size_t index = index_in(work.out, blockIdx.x, column);
    Quad quad = load_quad(work.sums + index);
    Quad bias = work.bias != nullptr ? load_quad(work.bias + column) : Quad{};
    Quad before = work.epilogue == EPILOGUE_MULTIPLY ? load_quad(work.out.data + index) : Quad{};
#pragma unroll
    for (unsigned i = 0; i < QUAD; i++) {
        quad.at[i] = apply_epilogue(work.epilogue, quad.at[i] + bias.at[i], before.at[i]);
    }
    store_quad(work.out, blockIdx.x, column, quad);
}

void launch_end(cuda_queue *queue, const cuda_epilogue *work)
{
    launch_by_quads(queue, end_product, *work);
}
