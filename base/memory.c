#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bounds.h"

enum {
    SMALLEST_CAPACITY = 8
};

static void *or_abort(void *memory)
{
    if (memory == NULL) {
        fputs("sheaf: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_allocate(size_t count, size_t element_bytes)
{
    return or_abort(calloc(count > 0 ? count : 1, element_bytes));
}

void *memory_grow(void *array, size_t *capacity, size_t needed, size_t element_bytes)
{
    if (array != NULL && needed <= *capacity) {
        return array;
    }

    size_t grown = *capacity < SMALLEST_CAPACITY ? SMALLEST_CAPACITY : 2 * *capacity;
    *capacity = size_max(grown, needed);
    return or_abort(reallocarray(array, *capacity, element_bytes));
}

void *memory_copy(const void *bytes, size_t size)
{
    char *copy = or_abort(malloc(size + 1));
    if (size > 0) {
        memcpy(copy, bytes, size);
    }
    copy[size] = '\0';
    return copy;
}

char *memory_copy_string(const char *text)
{
    return memory_copy(text, strlen(text));
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;

    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);

    return or_abort(length < 0 ? NULL : text);
}

void *memory_map(size_t size, struct error *error)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) {
        error_set(error, ERROR_OUT_OF_MEMORY, "cannot allocate %zu MB", size / MEGABYTE);
        return NULL;
    }

    /* Only a hint: without huge pages everything works, a little slower. */
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

void memory_discard(void *memory, size_t offset, size_t size)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t start = size_round_up(offset, page_bytes);
    size_t end = (offset + size) / page_bytes * page_bytes;
    if (start < end) {
        madvise((char *)memory + start, end - start, MADV_DONTNEED);
    }
}

void memory_unmap(void *memory, size_t size)
{
    if (memory != NULL) {
        munmap(memory, size);
    }
}
