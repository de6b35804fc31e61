#include "text/tokenizer/pieces.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct piece piece_slice(struct piece piece, size_t start, size_t end)
{
    assert(start <= end && end <= piece.size);
    return (struct piece){piece.bytes + start, end - start};
}

bool piece_starts_with(struct piece piece, struct piece prefix)
{
    return piece.size >= prefix.size && memcmp(piece.bytes, prefix.bytes, prefix.size) == 0;
}

void pieces_close(struct pieces *pieces)
{
    pieces->ends =
        memory_grow(pieces->ends, &pieces->capacity, pieces->count + 1, sizeof *pieces->ends);
    pieces->ends[pieces->count++] = pieces->bytes.size;
}

void pieces_push(struct pieces *pieces, struct piece piece)
{
    buffer_append(&pieces->bytes, piece.bytes, piece.size);
    pieces_close(pieces);
}

struct piece pieces_get(const struct pieces *pieces, size_t index)
{
    assert(index < pieces->count);
    size_t start = index > 0 ? pieces->ends[index - 1] : 0;
    return (struct piece){buffer_string(&pieces->bytes) + start, pieces->ends[index] - start};
}

void pieces_clear(struct pieces *pieces)
{
    buffer_truncate(&pieces->bytes, 0);
    pieces->count = 0;
}

void pieces_free(struct pieces *pieces)
{
    buffer_free(&pieces->bytes);
    free(pieces->ends);
    *pieces = (struct pieces){0};
}
