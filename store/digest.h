/* A result's share of its job's digest, as docs/reference/formats.md defines it. It depends on the
 * values of the fields, not on how protobuf happened to encode them, and a field added to the
 * schema leaves the hashes of results without it as they were. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "sheaf.pb-c.h"

/* `result` is whole, with its input. `scratch` is overwritten. */
struct hash digest_result(const Sheaf__Result *result, struct buffer *scratch);
