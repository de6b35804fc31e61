#include "model/backend/cuda/module/queue.h"

#include "base/bounds.h"

bool queue_accept(struct cuda_queue *queue, cudaError_t status, const char *action)
{
    if (status != cudaSuccess && queue->failure.code == ERROR_NONE) {
        error_set(&queue->failure, ERROR_BACKEND, "%s: %s", action, cudaGetErrorString(status));
    }
    return status == cudaSuccess;
}

bool queue_enter(struct cuda_queue *queue)
{
    return queue->failure.code == ERROR_NONE &&
           queue_accept(queue, cudaSetDevice(queue->device), "selecting it");
}

bool queue_check(struct cuda_queue *queue, struct error *error)
{
    if (queue->failure.code == ERROR_NONE) {
        return true;
    }
    *error = queue->failure;
    return error_prefix(error, "CUDA device %d", queue->device);
}

size_t queue_count_devices(struct error *error)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver) {
        error_set(error, ERROR_SYSTEM,
                  "no CUDA device: NVIDIA's driver is missing, or too old for CUDA %d",
                  CUDART_VERSION / 1000);
    } else if (status != cudaSuccess || count == 0) {
        error_set(error, ERROR_SYSTEM, "no CUDA device: %s",
                  cudaGetErrorString(status != cudaSuccess ? status : cudaErrorNoDevice));
    }
    return status == cudaSuccess ? (size_t)count : 0;
}

void queue_drain(struct cuda_queue *queue)
{
    cudaSetDevice(queue->device);
    if (queue->stream != NULL) {
        queue_accept(queue, cudaStreamSynchronize(queue->stream), "running its work");
    }
}

struct cuda_memory queue_measure(struct cuda_queue *queue)
{
    struct cuda_memory memory = {0};
    if (queue_enter(queue)) {
        queue_accept(queue, cudaMemGetInfo(&memory.free_bytes, &memory.total_bytes),
                     "measuring its memory");
    }
    return memory;
}

void *queue_allocate(struct cuda_queue *queue, size_t size)
{
    if (!queue_enter(queue)) {
        return NULL;
    }

    void *memory = NULL;
    cudaError_t status = cudaMalloc(&memory, size);
    if (status == cudaErrorMemoryAllocation) {
        struct cuda_memory has = queue_measure(queue);
        error_set(&queue->failure, ERROR_OUT_OF_MEMORY,
                  "out of memory: %zu MB more are needed, and %zu of its %zu MB are free",
                  size_divide_up(size, MEGABYTE), has.free_bytes / MEGABYTE,
                  has.total_bytes / MEGABYTE);
    }
    if (!queue_accept(queue, status, "allocating memory")) {
        return NULL;
    }

    queue_accept(queue, cudaMemsetAsync(memory, 0, size, queue->stream), "clearing memory");
    return memory;
}

void queue_release(struct cuda_queue *queue, void *memory)
{
    if (memory != NULL) {
        queue_drain(queue);
        queue_accept(queue, cudaFree(memory), "releasing memory");
    }
}

void *queue_allocate_host(struct cuda_queue *queue, size_t size)
{
    void *host = NULL;
    bool ok = queue_enter(queue) &&
              queue_accept(queue, cudaMallocHost(&host, size), "pinning the host's memory");
    return ok ? host : NULL;
}

void queue_release_host(struct cuda_queue *queue, void *host)
{
    if (host != NULL) {
        queue_drain(queue);
        queue_accept(queue, cudaFreeHost(host), "releasing pinned memory");
    }
}

void queue_upload(struct cuda_queue *queue, void *to, const void *host, size_t size)
{
    if (size > 0 && queue_enter(queue)) {
        queue_accept(queue, cudaMemcpyAsync(to, host, size, cudaMemcpyHostToDevice, queue->stream),
                     "copying to it");
    }
}

static bool download_on(struct cuda_queue *queue, cudaStream_t stream, void *host, const void *from,
                        size_t size)
{
    return size > 0 && queue_enter(queue) &&
           queue_accept(queue, cudaMemcpyAsync(host, from, size, cudaMemcpyDeviceToHost, stream),
                        "copying from it");
}

void queue_download(struct cuda_queue *queue, void *host, const void *from, size_t size)
{
    download_on(queue, queue->stream, host, from, size);
}

void queue_fetch(struct cuda_queue *queue, void *host, const void *from, size_t size)
{
    if (download_on(queue, queue->fetch_stream, host, from, size)) {
        queue_accept(queue, cudaStreamSynchronize(queue->fetch_stream), "copying from it");
    }
}

void queue_mark(struct cuda_queue *queue, size_t slot)
{
    if (queue_enter(queue)) {
        queue_accept(queue, cudaEventRecord(queue->marks[slot], queue->stream),
                     "recording an event");
    }
}

void queue_wait(struct cuda_queue *queue, size_t slot)
{
    if (queue_enter(queue)) {
        queue_accept(queue, cudaEventSynchronize(queue->marks[slot]), "running its work");
    }
}
