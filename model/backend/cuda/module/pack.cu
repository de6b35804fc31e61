/* Converts a checkpoint's numbers to the queue's precision as they are loaded. */
#include <cuda_fp16.h>

#include "model/backend/cuda/module/grid.cuh"

constexpr unsigned THREADS = 256;
constexpr unsigned NUMBERS_PER_THREAD = 16;

__device__ static float read_stored(const cuda_packing &work, size_t index)
{
    if (work.type == TENSOR_F32) {
        return static_cast<const float *>(work.stored)[index];
    }
    uint16_t bits = static_cast<const uint16_t *>(work.stored)[index];
    return work.type == TENSOR_BF16 ? widen(bits) : __half2float(__ushort_as_half(bits));
}

template <typename Weight> __global__ static void pack(const cuda_packing work)
{
    Weight *weights = static_cast<Weight *>(work.weights.data);
    bool by_input = work.layout == MATRIX_BY_INPUT;
    size_t count = (size_t)work.rows * work.columns;

    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS) {
        size_t row = i / work.columns;
        size_t column = i % work.columns;
        size_t input = work.first_input + (by_input ? row : column);
        size_t output = work.first_output + (by_input ? column : row);
        put(weights + output * work.weights.inputs + input, read_stored(work, i));
    }
}

void launch_pack(cuda_queue *queue, const cuda_packing *work)
{
    dim3 grid(divide_up((size_t)work->rows * work->columns, THREADS * NUMBERS_PER_THREAD));
    launch(queue, queue->is_bf16 ? pack<uint16_t> : pack<float>, *work, grid, THREADS);
}
