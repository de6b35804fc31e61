/* The Gumbel watermark (Aaronson and Kirchner, 2022). The noise of a draw comes from a secret key
 * and the four tokens before it, so the tokens taken tend to have high noise, and whoever has the
 * key can see that from the tokens alone.
 *
 * A context that the text has had before gets ordinary noise, and the detector skips it. No noise
 * is then used twice in a text, which so has the distribution that it would have unmarked.
 *
 * With the key and the context as its only inputs, samples that begin alike would stay alike. So
 * each item takes one of 256 variants of the noise, and the detector tries them all. Texts that
 * users have marked depend on all of this. */
#pragma once

#include <stdbool.h>

#include "base/tokens.h"
#include "decoding/noise.h"

enum {
    WATERMARK_CONTEXT_TOKENS = 4,
    WATERMARK_VARIANTS = 256,
};

/* The noise for the token after `ids`, in place of an item's ordinary noise there. */
struct noise watermark_noise(struct hash key, const token_id *ids, size_t count,
                             struct noise ordinary);

/* The keyed stream after a context. Each of its positions is a variant. */
struct hash watermark_stream(struct hash key, const token_id context[WATERMARK_CONTEXT_TOKENS]);
