/* Fetches what a kernel will read next into the second-level cache, in small steps between pieces
 * of arithmetic, which a burst of all would hold up. It goes through several streams side by side,
 * since memory then gives a core about a fifth more than it does in one. */
#pragma once

#include "base/bounds.h"
#include "model/backend/cpu/kernels/kernels.h"

enum {
    PREFETCH_STREAMS = 4
};

struct prefetcher {
    const char *streams[PREFETCH_STREAMS];

    /* In bytes of each stream. */
    size_t size;
    size_t step;
    size_t due;
    size_t fetched;
};

/* For streams that the caller has set. */
static inline void prefetcher_start_streams(struct prefetcher *prefetcher, size_t stream_bytes,
                                            size_t step_count)
{
    prefetcher->size = stream_bytes;
    prefetcher->step = size_divide_up(stream_bytes, step_count);
    prefetcher->due = 0;
    prefetcher->fetched = 0;
}

static inline void prefetcher_start(struct prefetcher *prefetcher, const void *memory, size_t size,
                                    size_t step_count)
{
    size_t stream_bytes = size_divide_up(size, PREFETCH_STREAMS);
    for (size_t stream = 0; stream < PREFETCH_STREAMS; stream++) {
        prefetcher->streams[stream] = (const char *)memory + stream * stream_bytes;
    }
    prefetcher_start_streams(prefetcher, stream_bytes, step_count);
}

static inline void prefetcher_step(struct prefetcher *prefetcher)
{
    size_t due = size_min(prefetcher->due + prefetcher->step, prefetcher->size);
    size_t offset = prefetcher->fetched;

    for (; offset < due; offset += CACHE_LINE_BYTES) {
#pragma GCC unroll 8
        for (size_t stream = 0; stream < PREFETCH_STREAMS; stream++) {
            __builtin_prefetch(prefetcher->streams[stream] + offset, 0, 2);
        }
    }
    prefetcher->due = due;
    prefetcher->fetched = offset;
}
