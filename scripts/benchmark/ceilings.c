/* Prints the peak rates of float32 and int8 arithmetic, and the memory read bandwidth, of the cores
 * that this process may use, as JSON.
 * Compile it for the host: it measures the hardware, and uses none of Sheaf's kernels. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "integer_unit.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int bits __attribute__((vector_size(VECTOR_BYTES)));

enum {
    CHAINS = 12,
    /* Tries are short, so that some escape every interruption. */
    FMA_STEPS = 5 * 1000 * 1000,
    ARITHMETIC_TRIES = 12,
    LEAST_READ_BYTES = 1 << 30,
    /* The bytes read are at least this many times the last cache, so it can hold few of them. */
    CACHE_MULTIPLE = 8,
    READ_TRIES = 2,
    HUGE_PAGE_BYTES = 2 << 20,
    /* Keeps the streams from meeting in the same cache sets and memory banks. */
    STAGGER_VECTORS = (4096 + 320) / VECTOR_BYTES,
};

/* Which way of reading is fastest depends on the processor, so each is tried. */
struct pattern {
    size_t streams;
    size_t prefetch_bytes; /* 0 leaves it to the hardware */
};

static const struct pattern patterns[] = {
    {1, 0}, {1, 4096}, {2, 0}, {2, 2048}, {4, 0}, {4, 1024}, {4, 4096}, {8, 0}, {8, 512}, {16, 512},
};

struct share {
    pthread_t thread;
    pthread_attr_t placement;
    const vector *memory;
    size_t count;
    struct pattern pattern;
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

static void *multiply_integers(void *argument)
{
    struct share *share = argument;
    share->result = (float)integer_unit_run();
    return NULL;
}

static void *read_memory(void *argument)
{
    struct share *share = argument;
    size_t streams = share->pattern.streams;
    size_t ahead_bytes = share->pattern.prefetch_bytes;
    size_t length = share->count / streams;
    bits seen = {0};

    for (size_t i = 0; i < length; i++) {
        for (size_t stream = 0; stream < streams; stream++) {
            const vector *next = &share->memory[stream * (length + STAGGER_VECTORS) + i];
            if (ahead_bytes > 0) {
                __builtin_prefetch((const char *)next + ahead_bytes, 0, 2);
            }
            seen |= (bits)*next;
        }
    }

    share->result = ((vector)seen)[0];
    return NULL;
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double best_seconds(void *(*work)(void *), struct share *shares, size_t threads, int tries)
{
    double best = 1e9;
    for (int attempt = 0; attempt < tries; attempt++) {
        double start = now_seconds();
        for (size_t i = 0; i < threads; i++) {
            pthread_create(&shares[i].thread, &shares[i].placement, work, &shares[i]);
        }
        for (size_t i = 0; i < threads; i++) {
            pthread_join(shares[i].thread, NULL);
        }

        double seconds = now_seconds() - start;
        best = seconds < best ? seconds : best;
    }
    return best;
}

static void choose_pattern(struct share *shares, size_t threads, struct pattern pattern)
{
    for (size_t i = 0; i < threads; i++) {
        shares[i].pattern = pattern;
    }
}

/* Each pattern is tried once, and the fastest again. */
static double best_read_seconds(struct share *shares, size_t threads)
{
    double best = 1e9;
    struct pattern fastest = patterns[0];
    for (size_t index = 0; index < sizeof patterns / sizeof *patterns; index++) {
        choose_pattern(shares, threads, patterns[index]);
        double seconds = best_seconds(read_memory, shares, threads, 1);
        if (seconds < best) {
            best = seconds;
            fastest = patterns[index];
        }
    }

    choose_pattern(shares, threads, fastest);
    double again = best_seconds(read_memory, shares, threads, READ_TRIES);
    return again < best ? again : best;
}

static size_t bytes_to_read(void)
{
    long past_cache = CACHE_MULTIPLE * sysconf(_SC_LEVEL3_CACHE_SIZE);
    size_t wanted = past_cache > LEAST_READ_BYTES ? (size_t)past_cache : LEAST_READ_BYTES;
    return wanted / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
}

/* Left to the scheduler, two new threads often start on one core, which halves a short try. */
static void give_each_a_core(struct share *shares, const cpu_set_t *allowed)
{
    for (size_t core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, allowed)) {
            cpu_set_t own;
            CPU_ZERO(&own);
            CPU_SET(core, &own);
            pthread_attr_init(&shares->placement);
            pthread_attr_setaffinity_np(&shares->placement, sizeof own, &own);
            shares++;
        }
    }
}

int main(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    size_t threads = (size_t)CPU_COUNT(&allowed);

    if (!integer_unit_open()) {
        fprintf(stderr, "ceilings: the kernel does not allow %s\n", integer_unit_name);
        return 1;
    }

    /* The last page is room for the stagger. */
    size_t read_bytes = bytes_to_read();
    size_t size = read_bytes + HUGE_PAGE_BYTES;
    vector *memory = aligned_alloc(HUGE_PAGE_BYTES, size);
    if (!memory) {
        fprintf(stderr, "ceilings: needs %zu MB of memory\n", size >> 20);
        return 1;
    }

    /* Every float is about 0.75, so the chains converge and never meet a subnormal. */
    madvise(memory, size, MADV_HUGEPAGE);
    memset(memory, 0x3F, size);

    struct share *shares = calloc(threads, sizeof *shares);
    give_each_a_core(shares, &allowed);
    size_t count = read_bytes / sizeof *memory / threads;
    for (size_t i = 0; i < threads; i++) {
        shares[i].memory = memory + i * count;
        shares[i].count = count;
    }

    double flops = 2.0 * (double)threads * FMA_STEPS * CHAINS * VECTOR_BYTES / sizeof(float);
    double multiply_seconds = best_seconds(multiply, shares, threads, ARITHMETIC_TRIES);
    printf("{\"flops_per_second\": %.4g, ", flops / multiply_seconds);

    double operations = (double)threads * integer_unit_operations;
    double integer_seconds = best_seconds(multiply_integers, shares, threads, ARITHMETIC_TRIES);
    printf("\"integer_operations_per_second\": %.4g, ", operations / integer_seconds);
    printf("\"integer_unit\": \"%s\", ", integer_unit_name);

    printf("\"bytes_per_second\": %.4g}\n",
           (double)read_bytes / best_read_seconds(shares, threads));
    free(shares);
    free(memory);
    return 0;
}
