/* Layer norm and RMS norm. A thread block takes a row, which stays in its cache between sweeps. */
#include "model/backend/cuda/module/quad.cuh"

constexpr unsigned WARPS = 4;
constexpr unsigned THREADS = WARPS * WARP_LANES;

struct NormShared {
    float sums[WARPS];
    float squares[WARPS];
};

/* Of the row's distances from `centre`, or of their squares. */
template <bool SQUARES>
__device__ static float mean_about(float centre, const float *in, unsigned width,
                                   float (&of_warps)[WARPS])
{
    float sum = 0.0F;
    for (unsigned column = threadIdx.x * QUAD; column < width; column += THREADS * QUAD) {
        Quad quad = load_quad(in + column);
#pragma unroll
        for (unsigned i = 0; i < QUAD; i++) {
            float distance = column + i < width ? quad.at[i] - centre : 0.0F;
            sum = fmaf(distance, SQUARES ? distance : 1.0F, sum);
        }
    }
    return fold_threads<Sum>(sum, of_warps) / (float)width;
}

__global__ static void normalise(const cuda_normalisation work)
{
    NormShared &shared = shared_as<NormShared>();
    const cuda_rows &out = work.out;
    const float *in = work.in + index_in(out, blockIdx.x, 0);
    const float *before = out.data + index_in(out, blockIdx.x, 0);

    bool has_bias = work.norm.bias != nullptr;
    float mean = has_bias ? mean_about<false>(0.0F, in, out.width, shared.sums) : 0.0F;
    float variance = mean_about<true>(mean, in, out.width, shared.squares);
    float scale = 1.0F / sqrtf(variance + work.norm.epsilon);

    for (unsigned column = threadIdx.x * QUAD; column < out.stride; column += THREADS * QUAD) {
        Quad quad = load_quad(in + column);
        Quad gain = load_quad(work.norm.gain + column);
        Quad bias = has_bias ? load_quad(work.norm.bias + column) : Quad{};
        Quad added = work.epilogue == EPILOGUE_ADD ? load_quad(before + column) : Quad{};
#pragma unroll
        for (unsigned i = 0; i < QUAD; i++) {
            quad.at[i] = fmaf((quad.at[i] - mean) * scale, gain.at[i], bias.at[i]) + added.at[i];
        }
        store_quad(out, blockIdx.x, column, quad);
    }
}

void launch_normalise(cuda_queue *queue, const cuda_normalisation *work)
{
    launch(queue, normalise, *work, dim3(work->out.count), THREADS, sizeof(NormShared));
}
