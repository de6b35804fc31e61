/* The module's one public symbol, and opening and closing a queue with its planner. */
#include <stdlib.h>

#include "base/memory.h"
#include "model/backend/cuda/module/kernels.h"
#include "model/backend/cuda/module/product.h"
#include "model/backend/cuda/module/queue.h"

enum {
    LEAST_COMPUTE_CAPABILITY = 8 /* the first with bf16 tensor cores */
};

static bool is_recent_enough(struct cuda_queue *queue)
{
    int major = 0;
    cudaError_t status =
        cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, queue->device);
    if (!queue_accept(queue, status, "reading its compute capability")) {
        return false;
    }
    return major >= LEAST_COMPUTE_CAPABILITY ||
           error_set(&queue->failure, ERROR_SYSTEM,
                     "its compute capability is %d.x, and %d.0 is needed", major,
                     LEAST_COMPUTE_CAPABILITY);
}

static bool create_stream(struct cuda_queue *queue, cudaStream_t *stream)
{
    return queue_accept(queue, cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking),
                        "creating a stream");
}

static struct cuda_queue *open_queue(size_t device, bool is_bf16)
{
    struct cuda_queue *queue = memory_allocate(1, sizeof *queue);
    queue->device = (int)device;
    queue->is_bf16 = is_bf16;

    bool ok = queue_enter(queue) && is_recent_enough(queue) &&
              create_stream(queue, &queue->stream) && create_stream(queue, &queue->fetch_stream);
    for (size_t slot = 0; ok && slot < PASS_SLOTS; slot++) {
        cudaError_t status = cudaEventCreateWithFlags(&queue->marks[slot], cudaEventDisableTiming);
        ok = queue_accept(queue, status, "creating an event");
    }
    if (ok) {
        planner_open(queue);
    }
    return queue;
}

static void close_queue(struct cuda_queue *queue)
{
    queue_drain(queue);
    planner_close(queue);

    for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
        if (queue->marks[slot] != NULL) {
            cudaEventDestroy(queue->marks[slot]);
        }
    }
    if (queue->fetch_stream != NULL) {
        cudaStreamDestroy(queue->fetch_stream);
    }
    if (queue->stream != NULL) {
        cudaStreamDestroy(queue->stream);
    }
    free(queue);
}

__attribute__((visibility("default"))) const struct cuda_module sheaf_cuda_module = {
    .version = SHEAF_VERSION,
    .count_devices = queue_count_devices,
    .open = open_queue,
    .close = close_queue,
    .check = queue_check,
    .measure = queue_measure,
    .allocate = queue_allocate,
    .release = queue_release,
    .allocate_host = queue_allocate_host,
    .release_host = queue_release_host,
    .upload = queue_upload,
    .download = queue_download,
    .fetch = queue_fetch,
    .mark = queue_mark,
    .wait = queue_wait,
    .plan = product_plan,
    .multiply = product_multiply,
    .pack = launch_pack,
    .embed = launch_embed,
    .rope_table = launch_rope_table,
    .normalise = launch_normalise,
    .select = launch_select,
    .end = launch_end,
    .store = launch_store,
    .attend_f32 = launch_attend_f32,
    .attend_bf16 = launch_attend_bf16,
    .copy_blocks = launch_copy_blocks,
    .summarise = launch_summarise,
};
