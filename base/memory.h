/* Allocation. Small blocks abort on failure and are released with free(). Large ones, whose size
 * the input decides, come straight from the kernel and report failure. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed room for `count` elements; never NULL, even for none. */
void *memory_allocate(size_t count, size_t element_bytes) __attribute__((returns_nonnull));

/* Returns `array`, moved if need be so that it holds at least `needed` elements, and updates
 * `capacity`. Growth is geometric, and new elements are not zeroed. */
void *memory_grow(void *array, size_t *capacity, size_t needed, size_t element_bytes)
    __attribute__((returns_nonnull));

/* A copy of `size` bytes, with a NUL after them. */
void *memory_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));

char *memory_copy_string(const char *text) __attribute__((returns_nonnull));

/* A new string, formatted as by printf. */
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Zeroed, page-aligned memory, on huge pages where the kernel allows. A page takes up physical
 * memory only once it is touched. Release with memory_unmap and the same size. */
void *memory_map(size_t size, struct error *error);

/* Gives back the pages that lie wholly within a part of such memory. They are then zeros. */
void memory_discard(void *memory, size_t offset, size_t size);

/* Accepts NULL. */
void memory_unmap(void *memory, size_t size);
