/* The device's memory, pinned memory, and copies between them. Addresses on the device are never
 * reused while any is allocated, and AddressSanitizer guards the ends of each allocation. */
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "tests/cuda_shim/shim.h"

enum {
    /* Of a larger allocation, only this much is filled with NaN. */
    SPOILT_BYTES = 16 << 10
};

static const size_t address_space_bytes = (size_t)1 << 38;

struct allocation {
    char *start;
    size_t size;
    struct allocation *next;
};

static struct allocation *on_device;
static struct allocation *pinned;
static char *addresses;
static size_t addresses_used;
static size_t bytes_in_use;

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void remember(struct allocation **list, char *start, size_t size)
{
    struct allocation *allocation = memory_allocate(1, sizeof *allocation);
    allocation->start = start;
    allocation->size = size;
    allocation->next = *list;
    *list = allocation;
}

static size_t forget(struct allocation **list, const void *start)
{
    for (; *list != NULL; list = &(*list)->next) {
        struct allocation *found = *list;
        if (found->start == start) {
            size_t size = found->size;
            *list = found->next;
            free(found);
            return size;
        }
    }
    shim_require(false, "memory was released that was not allocated so");
    return 0;
}

static bool holds(const struct allocation *list, const void *start, size_t size)
{
    for (; list != NULL; list = list->next) {
        size_t offset = (uintptr_t)start - (uintptr_t)list->start;
        if (offset <= list->size && size <= list->size - offset) {
            return true;
        }
    }
    return false;
}

void shim_require_on_device(const void *start, size_t size)
{
    shim_require(holds(on_device, start, size), "a range is not within the device's memory");
}

void shim_expose_device_memory(bool is_exposed)
{
    mprotect(addresses, addresses_used, is_exposed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    shim_enter();
    *total_bytes = shim_device_bytes();
    *free_bytes = *total_bytes - bytes_in_use;
    return shim_leave(cudaSuccess);
}

/* It is followed by at least a page that nothing uses. */
static size_t extent_of(size_t size)
{
    return size_round_up(size, page_bytes()) + page_bytes();
}

static char *take_addresses(size_t size)
{
    if (addresses == NULL) {
        addresses = mmap(NULL, address_space_bytes, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    char *start = addresses + addresses_used;
    addresses_used += extent_of(size);
    shim_require(addresses != MAP_FAILED && addresses_used <= address_space_bytes,
                 "the addresses have run out");

    size_t spoilt = size_min(size, SPOILT_BYTES);
    mprotect(start, spoilt, PROT_READ | PROT_WRITE);
    memset(start, 0xFF, spoilt);
    mprotect(start, spoilt, PROT_NONE);
    ASAN_POISON_MEMORY_REGION(start + size, extent_of(size) - size);
    return start;
}

cudaError_t cudaMalloc(void **memory, size_t size)
{
    cudaError_t status = shim_enter();
    if (size > shim_device_bytes() - bytes_in_use) {
        status = cudaErrorMemoryAllocation;
    }
    if (status == cudaSuccess) {
        *memory = take_addresses(size);
        remember(&on_device, *memory, size);
        bytes_in_use += size;
    }
    return shim_leave(status);
}

cudaError_t cudaFree(void *memory)
{
    shim_enter();
    size_t size = forget(&on_device, memory);
    ASAN_UNPOISON_MEMORY_REGION((char *)memory + size, extent_of(size) - size);
    madvise(memory, extent_of(size), MADV_DONTNEED);
    bytes_in_use -= size;
    addresses_used = on_device != NULL ? addresses_used : 0;
    return shim_leave(cudaSuccess);
}

cudaError_t cudaMallocHost(void **memory, size_t size)
{
    cudaError_t status = shim_enter();
    if (status == cudaSuccess) {
        *memory = memset(memory_allocate(size, 1), 0xFF, size_min(size, SPOILT_BYTES));
        remember(&pinned, *memory, size);
    }
    return shim_leave(status);
}

cudaError_t cudaFreeHost(void *memory)
{
    shim_enter();
    forget(&pinned, memory);
    free(memory);
    return shim_leave(cudaSuccess);
}

struct transfer {
    char *to;
    const char *from;
    size_t size;
};

/* Whole pages are dropped instead, which spares the host a large cache's memory. */
static void clear(const void *argument)
{
    const struct transfer *transfer = argument;
    size_t in_pages = transfer->size / page_bytes() * page_bytes();
    shim_require_on_device(transfer->to, transfer->size);
    madvise(transfer->to, in_pages, MADV_DONTNEED);
    memset(transfer->to + in_pages, 0, transfer->size - in_pages);
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t size, cudaStream_t stream)
{
    cudaError_t status = shim_enter();
    shim_require(value == 0 && (uintptr_t)memory % page_bytes() == 0, "only clearing is provided");
    if (status == cudaSuccess) {
        struct transfer transfer = {.to = memory, .size = size};
        shim_enqueue(stream, clear, &transfer, sizeof transfer);
    }
    return shim_leave(status);
}

static void copy_between(const struct transfer *transfer, const void *device, const void *host)
{
    shim_require_on_device(device, transfer->size);
    shim_require(holds(pinned, host, transfer->size), "a copy's host memory is not pinned");
    memcpy(transfer->to, transfer->from, transfer->size);
}

static void upload(const void *argument)
{
    const struct transfer *transfer = argument;
    copy_between(transfer, transfer->to, transfer->from);
}

static void download(const void *argument)
{
    const struct transfer *transfer = argument;
    copy_between(transfer, transfer->from, transfer->to);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    cudaError_t status = shim_enter();
    if (status == cudaSuccess) {
        struct transfer transfer = {to, from, size};
        shim_enqueue(stream, kind == cudaMemcpyHostToDevice ? upload : download, &transfer,
                     sizeof transfer);
    }
    return shim_leave(status);
}
