/* A queue: one device, its streams, and its first failure. See module.h for the contracts. */
#pragma once

#include <cuda_runtime_api.h>

#include "model/backend/cuda/module/module.h"

struct cuda_queue {
    int device;
    bool is_bf16;
    struct error failure;

    cudaStream_t stream;
    cudaStream_t fetch_stream;
    cudaEvent_t marks[PASS_SLOTS];
    struct cuda_planner *planner;
};

/* False after a failure. Otherwise makes the queue's device that of the calling thread. */
bool queue_enter(struct cuda_queue *queue);

/* Records the failure of `action`, unless an earlier one stands. Returns whether there was none. */
bool queue_accept(struct cuda_queue *queue, cudaError_t status, const char *action);

/* Waits for all its work, even after a failure, so that what the work uses may be released. */
void queue_drain(struct cuda_queue *queue);

size_t queue_count_devices(struct error *error);
bool queue_check(struct cuda_queue *queue, struct error *error);

struct cuda_memory queue_measure(struct cuda_queue *queue);
void *queue_allocate(struct cuda_queue *queue, size_t size);
void queue_release(struct cuda_queue *queue, void *memory);
void *queue_allocate_host(struct cuda_queue *queue, size_t size);
void queue_release_host(struct cuda_queue *queue, void *host);

void queue_upload(struct cuda_queue *queue, void *to, const void *host, size_t size);
void queue_download(struct cuda_queue *queue, void *host, const void *from, size_t size);
void queue_fetch(struct cuda_queue *queue, void *host, const void *from, size_t size);
void queue_mark(struct cuda_queue *queue, size_t slot);
void queue_wait(struct cuda_queue *queue, size_t slot);
