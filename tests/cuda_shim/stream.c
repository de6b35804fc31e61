/* Streams and events. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "tests/cuda_shim/shim.h"

struct task {
    STAILQ_ENTRY(task) in_stream;
    void (*run)(const void *argument);
    void *argument;
};

struct shim_stream {
    STAILQ_HEAD(task_list, task) tasks;
    uint64_t queued;
    uint64_t done;
};

struct shim_event {
    cudaStream_t stream; /* NULL until it is recorded */
    uint64_t queued;
};

static uint64_t event_waits;

void shim_enqueue(cudaStream_t stream, void (*run)(const void *argument), const void *argument,
                  size_t size)
{
    shim_require(stream != NULL, "the default stream was used");
    struct task *task = memory_allocate(1, sizeof *task);
    task->run = run;
    task->argument = memory_copy(argument, size);
    STAILQ_INSERT_TAIL(&stream->tasks, task, in_stream);
    stream->queued++;
}

static void run_until(cudaStream_t stream, uint64_t queued)
{
    if (stream->done >= queued) {
        return;
    }

    shim_expose_device_memory(true);
    for (; stream->done < queued; stream->done++) {
        struct task *task = STAILQ_FIRST(&stream->tasks);
        STAILQ_REMOVE_HEAD(&stream->tasks, in_stream);
        task->run(task->argument);
        free(task->argument);
        free(task);
    }
    shim_expose_device_memory(false);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    cudaError_t status = shim_enter();
    shim_require(flags == cudaStreamNonBlocking, "a stream would wait for the default one");
    if (status == cudaSuccess) {
        *stream = memory_allocate(1, sizeof **stream);
        STAILQ_INIT(&(*stream)->tasks);
        shim_count_streams(1);
    }
    return shim_leave(status);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    shim_enter();
    run_until(stream, stream->queued);
    return shim_leave(cudaSuccess);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    shim_enter();
    shim_require(stream->done == stream->queued, "a stream was destroyed with work on it");
    free(stream);
    shim_count_streams(-1);
    return shim_leave(cudaSuccess);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    (void)flags;
    cudaError_t status = shim_enter();
    if (status == cudaSuccess) {
        *event = memory_allocate(1, sizeof **event);
    }
    return shim_leave(status);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    shim_enter();
    *event = (struct shim_event){stream, stream->queued};
    return shim_leave(cudaSuccess);
}

/* A device may have done only what was waited for, or all that was queued. Both are tried. */
cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    shim_enter();
    shim_require(event->stream != NULL, "an event was awaited that was never recorded");
    run_until(event->stream, ++event_waits % 3 == 0 ? event->stream->queued : event->queued);
    return shim_leave(cudaSuccess);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    shim_enter();
    free(event);
    return shim_leave(cudaSuccess);
}
