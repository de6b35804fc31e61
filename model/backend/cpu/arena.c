#include "model/backend/cpu/arena.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    ALIGNMENT_BYTES = 64,
    /* What a chunk leaves unused is never touched, so it costs addresses but no memory. */
    CHUNK_BYTES = 256 << 20,
};

struct arena_chunk {
    struct arena_chunk *older;
    char *memory;
    size_t size;
    size_t used;
};

void *arena_take(struct arena *arena, size_t size, struct error *error)
{
    size = size_round_up(size, ALIGNMENT_BYTES);

    struct arena_chunk *chunk = arena->newest;
    if (chunk == NULL || chunk->size - chunk->used < size) {
        size_t chunk_size = size_max(size, CHUNK_BYTES);
        char *memory = memory_map(chunk_size, error);
        if (memory == NULL) {
            return NULL;
        }

        chunk = memory_allocate(1, sizeof *chunk);
        *chunk = (struct arena_chunk){.older = arena->newest, .memory = memory, .size = chunk_size};
        arena->newest = chunk;
    }

    void *taken = chunk->memory + chunk->used;
    chunk->used += size;
    return taken;
}

void arena_free(struct arena *arena)
{
    while (arena->newest != NULL) {
        struct arena_chunk *chunk = arena->newest;
        arena->newest = chunk->older;
        memory_unmap(chunk->memory, chunk->size);
        free(chunk);
    }
}
