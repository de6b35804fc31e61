/* A growing string of bytes. Zero-initialised is empty. It may hold NULs; once anything has been
 * appended, `data` also has one after `size`. */
#pragma once

#include <stddef.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_string(struct buffer *buffer, const char *text);
void buffer_append_byte(struct buffer *buffer, char byte);
void buffer_append_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds `size` bytes for the caller to fill, and returns where they start. */
char *buffer_extend(struct buffer *buffer, size_t size);

/* Keeps the first `size` bytes, and the capacity. */
void buffer_truncate(struct buffer *buffer, size_t size);

/* The contents as a C string; "" when empty. */
const char *buffer_string(const struct buffer *buffer);

/* Hands the contents to the caller as a C string to free(), and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);

void buffer_free(struct buffer *buffer);
