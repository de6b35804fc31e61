/* ceilings THREADS
 * Prints this machine's peak rate of fused multiply-adds and its memory read bandwidth, as JSON.
 * Compile it for the host: it measures the hardware, and uses none of Sheaf's kernels. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

enum {
    CHAINS = 12,
    FMA_STEPS = 50 * 1000 * 1000,
    /* Well past any cache, and read as a few streams at once, which is faster than one. */
    READ_BYTES = 1 << 30,
    STREAMS = 4,
    PREFETCH_VECTORS = 4096 / VECTOR_BYTES,
    REPEATS = 3,
};

struct share {
    pthread_t thread;
    const vector *memory;
    size_t count;
    float result; /* keeps the compiler from dropping the work */
};

static void *multiply(void *argument)
{
    struct share *share = argument;
    vector factor = share->memory[0];
    vector sums[CHAINS];
    memcpy(sums, share->memory, sizeof sums);

    for (long step = 0; step < FMA_STEPS; step++) {
#pragma GCC unroll 12
        for (int chain = 0; chain < CHAINS; chain++) {
            sums[chain] = sums[chain] * factor + factor;
        }
    }

#pragma GCC unroll 12
    for (int chain = 0; chain < CHAINS; chain++) {
        share->result += sums[chain][0];
    }
    return NULL;
}

static void *read_memory(void *argument)
{
    struct share *share = argument;
    size_t length = share->count / STREAMS;
    vector sums[STREAMS] = {0};

    for (size_t i = 0; i < length; i++) {
#pragma GCC unroll 4
        for (size_t stream = 0; stream < STREAMS; stream++) {
            __builtin_prefetch(&share->memory[stream * length + i] + PREFETCH_VECTORS, 0, 2);
            sums[stream] += share->memory[stream * length + i];
        }
    }

    share->result = (sums[0] + sums[1] + sums[2] + sums[3])[0];
    return NULL;
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double best_seconds(void *(*work)(void *), struct share *shares, size_t threads)
{
    double best = 1e9;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = now_seconds();
        for (size_t i = 0; i < threads; i++) {
            pthread_create(&shares[i].thread, NULL, work, &shares[i]);
        }
        for (size_t i = 0; i < threads; i++) {
            pthread_join(shares[i].thread, NULL);
        }

        double seconds = now_seconds() - start;
        best = seconds < best ? seconds : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    size_t threads = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    vector *memory =
        mmap(NULL, READ_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (threads == 0 || memory == MAP_FAILED) {
        fputs("usage: ceilings THREADS, with 1 GB of memory free\n", stderr);
        return 2;
    }

    /* Every float is about 0.75, so the chains converge and never meet a subnormal. */
    madvise(memory, READ_BYTES, MADV_HUGEPAGE);
    memset(memory, 0x3F, READ_BYTES);

    struct share *shares = calloc(threads, sizeof *shares);
    size_t count = READ_BYTES / sizeof *memory / threads;
    for (size_t i = 0; i < threads; i++) {
        shares[i].memory = memory + i * count;
        shares[i].count = count;
    }

    double flops = 2.0 * (double)threads * FMA_STEPS * CHAINS * VECTOR_BYTES / sizeof(float);
    printf("{\"flops_per_second\": %.4g, ", flops / best_seconds(multiply, shares, threads));
    printf("\"bytes_per_second\": %.4g}\n",
           READ_BYTES / best_seconds(read_memory, shares, threads));
    free(shares);
    return 0;
}
