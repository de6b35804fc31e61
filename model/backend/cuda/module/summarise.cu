/* Reduces each row of logits to a summary, by one thread block and usually in two sweeps.
 *
 * The first finds each thread's best logit. The median of those makes a ceiling with at least 128
 * logits above it, and about 180 unless the best tokens crowd into the same threads. The second
 * collects them; when there are too many, it is repeated with a higher ceiling. */
#include "model/backend/cuda/module/quad.cuh"

constexpr unsigned WARPS = 8;
constexpr unsigned THREADS = WARPS * WARP_LANES;
constexpr unsigned IN_FLIGHT = 16; /* loads of one thread */

struct SummaryShared {
    float bests[THREADS];
    float best_of_warps[WARPS];
    float total_of_warps[WARPS];
    float ceiling;
    unsigned count;
};

/* Calls visit(token, logit) for this thread's tokens, in order. */
template <typename Visit>
__device__ static void sweep(const float *logits, unsigned width, Visit visit)
{
    for (unsigned first = threadIdx.x; first < width; first += THREADS * IN_FLIGHT) {
        float loaded[IN_FLIGHT];
#pragma unroll
        for (unsigned i = 0; i < IN_FLIGHT; i++) {
            loaded[i] = first + i * THREADS < width ? logits[first + i * THREADS] : 0.0F;
        }
#pragma unroll
        for (unsigned i = 0; i < IN_FLIGHT; i++) {
            if (first + i * THREADS < width) {
                visit(first + i * THREADS, loaded[i]);
            }
        }
    }
}

/* How many threads have a better best; no two have the same rank. */
__device__ static unsigned own_rank(const SummaryShared &shared)
{
    float own = shared.bests[threadIdx.x];
    unsigned rank = 0;
    for (unsigned other = 0; other < THREADS; other++) {
        rank += other < threadIdx.x ? shared.bests[other] >= own : shared.bests[other] > own;
    }
    return rank;
}

/* Returns this thread's part of the total. */
__device__ static float collect(SummaryShared &shared, const float *logits, unsigned width,
                                float best, logit_summary &out)
{
    float ceiling = shared.ceiling;
    float total = 0.0F;

    sweep(logits, width, [&](unsigned token, float logit) {
        total += expf(logit - best);
        if (logit > ceiling) {
            unsigned place = atomicAdd(&shared.count, 1U);
            if (place < SUMMARY_MAX_TOKENS) {
                out.tokens[place] = {(token_id)token, logit};
            }
        }
    });
    return total;
}

__global__ static void __launch_bounds__(THREADS) summarise(const cuda_summarising work)
{
    SummaryShared &shared = shared_as<SummaryShared>();
    logit_summary &out = work.out[blockIdx.x];
    const float *logits = work.logits.data + index_in(work.logits, blockIdx.x, 0);
    float *kept = work.kept + index_in(work.logits, blockIdx.x, 0);
    unsigned width = work.logits.width;

    float own_best = -INFINITY;
    sweep(logits, width, [&](unsigned token, float logit) {
        kept[token] = logit;
        own_best = fmaxf(own_best, isnan(logit) ? INFINITY : logit);
    });
    shared.bests[threadIdx.x] = own_best;
    float best = fold_threads<Highest>(own_best, shared.best_of_warps);
    unsigned rank = own_rank(shared);

    /* Nothing lies above the best of all, so this ends at rank 0 at the latest. */
    float own_total = 0.0F;
    bool are_too_many = true;
    for (unsigned wanted = SUMMARY_MAX_TOKENS / 2; are_too_many; wanted /= 2) {
        if (rank == wanted) {
            shared.ceiling = width <= SUMMARY_MAX_TOKENS ? -INFINITY : own_best;
            shared.count = 0;
        }
        __syncthreads();

        own_total = collect(shared, logits, width, best, out);
        __syncthreads();

        are_too_many = shared.count > SUMMARY_MAX_TOKENS;
        __syncthreads();
    }

    float total = fold_threads<Sum>(own_total, shared.total_of_warps);
    if (threadIdx.x == 0) {
        token_id named = work.named[blockIdx.x];
        out.best = best;
        out.total = total;
        out.named = {named, logits[named]};
        out.ceiling = shared.ceiling;
        out.count = shared.count;
    }
}

void launch_summarise(cuda_queue *queue, const cuda_summarising *work)
{
    launch(queue, summarise, *work, dim3(work->logits.count), THREADS, sizeof(SummaryShared));
}
