/* A stand-in for a GPU, so that the CUDA module's own source runs in the tests.
 *
 * It is stricter than a GPU, and ends the process on a misuse. The device's memory cannot be
 * touched between synchronisations, and comes filled with NaN. Queued work runs only when something
 * waits for it. Copies need pinned memory. A warp's lanes must reach each shuffle and barrier
 * together, and otherwise drift as far apart as they may, in alternating order.
 *
 * These variables are read whenever devices are counted and no stream exists:
 *
 *     SHIM_DEVICES           how many there are (1)
 *     SHIM_MEGABYTES         the memory of each (1024)
 *     SHIM_CAPABILITY        their compute capability (9)
 *     SHIM_FAILING_CALL      the call of CUDA from which on all fail, counted from 1 (none)
 *     SHIM_FAILING_KERNEL    likewise, but a kernel that faults as it runs (none)
 *     SHIM_WRONG_PRODUCTS    1 if products are to be off by a tenth
 *     SHIM_FAULTY_DEVICE     the only device that those three apply to (all)
 *
 * One lock covers the whole shim; the functions here expect it to be held. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda_runtime_api.h"

/* Takes the lock, and returns the status of a device that may have failed. */
cudaError_t shim_enter(void);
/* Releases it, and returns `status`. */
cudaError_t shim_leave(cudaError_t status);

/* Ends the process unless it holds. */
static inline void shim_require(bool condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "CUDA shim: %s\n", complaint);
        abort();
    }
}

size_t shim_device_bytes(void);
bool shim_has_wrong_products(void);
/* Counts a kernel that is about to run. False if the device has failed. */
bool shim_start_kernel(void);
void shim_count_streams(int change);

/* The range must lie within one allocation on the device. */
void shim_require_on_device(const void *start, size_t size);
void shim_expose_device_memory(bool is_exposed);

/* Queues a call of `run` on a copy of the argument. */
void shim_enqueue(cudaStream_t stream, void (*run)(const void *argument), const void *argument,
                  size_t size);
