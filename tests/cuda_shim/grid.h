/* Runs a kernel's threads as fibres, one thread block at a time. */
#pragma once

#include <stdint.h>

#include "cuda_runtime_api.h"

enum {
    SHIM_WARP_LANES = 32
};

struct shim_extent {
    unsigned x;
    unsigned y;
};

/* Of the thread that is running. */
extern struct shim_place {
    struct shim_extent thread;
    struct shim_extent block;
    struct shim_extent grid;
} shim_place;

struct shim_launch {
    struct shim_extent grid;
    struct shim_extent threads;
    size_t shared_bytes;
    void (*run)(const void *call);
};

cudaError_t shim_launch_grid(const struct shim_launch *launch, const void *call, size_t call_bytes,
                             cudaStream_t stream);

/* What a lane shows to the others. */
struct shim_offer {
    uint32_t words[6];
};

/* They wait for the rest of the warp or the thread block, which must come to the same line of the
 * source. The first returns all the lanes' offers. */
const struct shim_offer *shim_meet_warp(struct shim_offer offer, int line);
void shim_meet_block(int line);

/* One lane's part of mma.m16n8k16 on bf16, where an offer is its four registers of A and two of B.
 */
void shim_multiply_fragments(const struct shim_offer *offers, unsigned lane, float *sums);
