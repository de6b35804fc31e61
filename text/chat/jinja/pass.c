#include "text/chat/jinja/pass.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    CHUNK_BYTES = 16 * 1024,
    MEMORY_LIMIT_BYTES = PASS_MEMORY_LIMIT_MIB << 20,
};

struct pass_chunk {
    struct pass_chunk *next;
    size_t used;
    size_t capacity;
    alignas(max_align_t) char bytes[];
};

bool pass_run(struct jinja_pass *pass, void (*work)(struct jinja_pass *pass, void *context),
              void *context)
{
    pass->line = 1;
    if (setjmp(pass->escape) != 0) {
        return false;
    }
    work(pass, context);
    return true;
}

void pass_release(struct jinja_pass *pass)
{
    while (pass->chunks != NULL) {
        struct pass_chunk *next = pass->chunks->next;
        free(pass->chunks);
        pass->chunks = next;
    }
}

void pass_fail(struct jinja_pass *pass, const char *format, ...)
{
    char cause[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    error_set(pass->error, ERROR_BAD_INPUT, "line %d: %s", pass->line, cause);
    longjmp(pass->escape, 1);
}

void pass_raise(struct jinja_pass *pass, const char *message)
{
    pass->raised = true;
    error_set(pass->error, ERROR_BAD_INPUT, "%s", message);
    longjmp(pass->escape, 1);
}

static _Noreturn void fail_for_memory(struct jinja_pass *pass)
{
    pass_fail(pass, "the template needs more than %d MiB of memory", PASS_MEMORY_LIMIT_MIB);
}

static void add_chunk(struct jinja_pass *pass, size_t capacity)
{
    pass->memory_bytes += capacity;
    if (pass->memory_bytes > MEMORY_LIMIT_BYTES) {
        fail_for_memory(pass);
    }

    struct pass_chunk *chunk = memory_allocate(1, sizeof *chunk + capacity);
    chunk->capacity = capacity;
    chunk->next = pass->chunks;
    pass->chunks = chunk;
}

void *pass_allocate(struct jinja_pass *pass, size_t count, size_t element_bytes)
{
    if (count > MEMORY_LIMIT_BYTES / element_bytes) {
        fail_for_memory(pass);
    }

    size_t unit = alignof(max_align_t);
    size_t size = (count * element_bytes + unit - 1) / unit * unit;
    if (pass->chunks == NULL || size > pass->chunks->capacity - pass->chunks->used) {
        add_chunk(pass, size > CHUNK_BYTES ? size : CHUNK_BYTES);
    }

    void *room = pass->chunks->bytes + pass->chunks->used;
    pass->chunks->used += size;
    return room;
}

void *pass_grow(struct jinja_pass *pass, void *array, size_t count, size_t *capacity, size_t needed,
                size_t element_bytes)
{
    if (needed <= *capacity) {
        return array;
    }

    *capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *larger = pass_allocate(pass, *capacity, element_bytes);
    if (count > 0) {
        memcpy(larger, array, count * element_bytes);
    }
    return larger;
}

void pass_spend(struct jinja_pass *pass, size_t steps)
{
    if (steps > PASS_STEP_LIMIT - pass->steps) {
        pass_fail(pass, "the template takes more than %d steps", PASS_STEP_LIMIT);
    }
    pass->steps += steps;
}

void pass_spend_bytes(struct jinja_pass *pass, size_t size)
{
    pass_spend(pass, 1 + size / PASS_BYTES_PER_STEP);
}

void pass_enter(struct jinja_pass *pass)
{
    pass_spend(pass, 1);
    pass->depth++;
    if (pass->depth > PASS_DEPTH_LIMIT) {
        pass_fail(pass, "the template or its data is nested more than %d deep", PASS_DEPTH_LIMIT);
    }
}

void pass_leave(struct jinja_pass *pass)
{
    pass->depth--;
}
