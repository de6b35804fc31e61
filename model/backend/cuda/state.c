#include "model/backend/cuda/state.h"

#include "base/memory.h"

void *cuda_take(struct cuda_backend *cuda, size_t size)
{
    void *memory = cuda->module->allocate(cuda->queue, size);
    cuda->taken =
        memory_grow(cuda->taken, &cuda->taken_capacity, cuda->taken_count + 1, sizeof memory);
    cuda->taken[cuda->taken_count++] = memory;
    cuda->backend.allocated_bytes += size;
    return memory;
}

bool cuda_check(struct cuda_backend *cuda, struct error *error)
{
    return cuda->module->check(cuda->queue, error);
}

bool cuda_settle(struct cuda_backend *cuda, struct error *error)
{
    cuda->module->mark(cuda->queue, 0);
    cuda->module->wait(cuda->queue, 0);
    return cuda_check(cuda, error);
}
