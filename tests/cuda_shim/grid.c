#include "tests/cuda_shim/grid.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/cuda_shim/fibre.h"
#include "tests/cuda_shim/shim.h"

/* CUDA's limits. */
enum {
    MOST_THREADS = 1024,
    MOST_GRID_HEIGHT = 65535,
    MOST_SHARED_BYTES = 48 << 10,
};

enum stop {
    STOP_AT_END,
    STOP_FOR_WARP,
    STOP_FOR_BLOCK,
};

struct halt {
    enum stop stop;
    int line;
};

struct grid_task {
    struct shim_launch launch;
    void *call;
};

struct shim_place shim_place;
_Alignas(16) char shared_memory[MOST_SHARED_BYTES];

static const struct grid_task *running;
static struct fibre *threads[MOST_THREADS];
static struct halt last_halt;
static bool runs_backwards;

/* Two sets, as the first lane offers again before the last has looked. */
static struct shim_offer offers[2][SHIM_WARP_LANES];
static unsigned meetings;

static void halt(enum stop stop, int line)
{
    last_halt = (struct halt){stop, line};
    fibre_yield(threads[shim_place.thread.x]);
}

const struct shim_offer *shim_meet_warp(struct shim_offer offer, int line)
{
    struct shim_offer *all = offers[meetings % 2];
    all[shim_place.thread.x % SHIM_WARP_LANES] = offer;
    halt(STOP_FOR_WARP, line);
    return all;
}

void shim_meet_block(int line)
{
    halt(STOP_FOR_BLOCK, line);
}

static void serve_as_thread(void)
{
    for (;;) {
        running->launch.run(running->call);
        halt(STOP_AT_END, 0);
    }
}

static unsigned in_order(unsigned index, unsigned count)
{
    return runs_backwards ? count - 1 - index : index;
}

static void require_agreement(struct halt *common, struct halt own, bool is_first)
{
    shim_require(is_first || (own.stop == common->stop && own.line == common->line),
                 "threads have diverged at a barrier or a shuffle");
    *common = own;
}

/* Up to the next barrier of the thread block, or the end. */
static struct halt run_warp(unsigned warp)
{
    struct halt common = {STOP_FOR_WARP, 0};
    for (; common.stop == STOP_FOR_WARP; meetings++) {
        for (unsigned i = 0; i < SHIM_WARP_LANES; i++) {
            unsigned thread = warp * SHIM_WARP_LANES + in_order(i, SHIM_WARP_LANES);
            if (threads[thread] == NULL) {
                threads[thread] = fibre_create(serve_as_thread);
            }
            shim_place.thread.x = thread;
            fibre_resume(threads[thread]);
            require_agreement(&common, last_halt, i == 0);
        }
    }
    return common;
}

static void run_block(const struct shim_launch *launch)
{
    unsigned warps = launch->threads.x / SHIM_WARP_LANES;
    memset(shared_memory, 0xFF, launch->shared_bytes);

    struct halt common = {STOP_FOR_BLOCK, 0};
    while (common.stop == STOP_FOR_BLOCK) {
        for (unsigned i = 0; i < warps; i++) {
            require_agreement(&common, run_warp(in_order(i, warps)), i == 0);
        }
    }
    runs_backwards = !runs_backwards;
}

static void run_grid(const void *argument)
{
    running = argument;
    const struct shim_launch *launch = &running->launch;
    char *beyond = shared_memory + launch->shared_bytes;
    ASAN_POISON_MEMORY_REGION(beyond, MOST_SHARED_BYTES - launch->shared_bytes);

    unsigned count = shim_start_kernel() ? launch->grid.x * launch->grid.y : 0;
    shim_place.grid = launch->grid;
    for (unsigned i = 0; i < count; i++) {
        unsigned block = count - 1 - i;
        shim_place.block = (struct shim_extent){block % launch->grid.x, block / launch->grid.x};
        run_block(launch);
    }

    ASAN_UNPOISON_MEMORY_REGION(beyond, MOST_SHARED_BYTES - launch->shared_bytes);
    free(running->call);
}

cudaError_t shim_launch_grid(const struct shim_launch *launch, const void *call, size_t call_bytes,
                             cudaStream_t stream)
{
    cudaError_t status = shim_enter();
    shim_require(launch->grid.x >= 1 && launch->grid.x <= INT32_MAX && launch->grid.y >= 1 &&
                     launch->grid.y <= MOST_GRID_HEIGHT,
                 "a grid is empty or too large");
    shim_require(launch->threads.x >= 1 && launch->threads.x <= MOST_THREADS &&
                     launch->threads.x % SHIM_WARP_LANES == 0 && launch->threads.y == 1,
                 "a thread block is too large, or not a row of whole warps");
    shim_require(launch->shared_bytes <= MOST_SHARED_BYTES, "too much shared memory is asked for");

    if (status == cudaSuccess) {
        struct grid_task task = {*launch, memory_copy(call, call_bytes)};
        shim_enqueue(stream, run_grid, &task, sizeof task);
    }
    return shim_leave(status);
}
