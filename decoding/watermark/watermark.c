#include "decoding/watermark/watermark.h"

#include <string.h>

#include "base/siphash.h"

struct hash watermark_stream(struct hash key, const token_id context[WATERMARK_CONTEXT_TOKENS])
{
    /* The context, and then which half of the stream. */
    uint64_t words[WATERMARK_CONTEXT_TOKENS + 1] = {0};
    for (size_t i = 0; i < WATERMARK_CONTEXT_TOKENS; i++) {
        words[i] = (uint32_t)context[i];
    }

    struct hash stream = {.low = siphash(key, words, WATERMARK_CONTEXT_TOKENS + 1)};
    words[WATERMARK_CONTEXT_TOKENS] = 1;
    stream.high = siphash(key, words, WATERMARK_CONTEXT_TOKENS + 1);
    return stream;
}

struct noise watermark_noise(struct hash key, const token_id *ids, size_t count,
                             struct noise ordinary)
{
    if (count < WATERMARK_CONTEXT_TOKENS) {
        return ordinary;
    }

    const token_id *context = ids + count - WATERMARK_CONTEXT_TOKENS;
    for (const token_id *earlier = ids; earlier < context; earlier++) {
        if (memcmp(earlier, context, WATERMARK_CONTEXT_TOKENS * sizeof *ids) == 0) {
            return ordinary;
        }
    }

    double variant = noise_uniform(ordinary.stream, "watermark", 0) * WATERMARK_VARIANTS;
    return (struct noise){watermark_stream(key, context), (uint32_t)variant};
}
