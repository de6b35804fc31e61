/* SipHash-2-4 (Aumasson and Bernstein, 2012): a keyed hash whose values do not give its key away.
 */
#pragma once

#include "base/hash.h"

/* The message is `count` little-endian words, and the key's low half comes first. */
uint64_t siphash(struct hash key, const uint64_t *words, size_t count);
