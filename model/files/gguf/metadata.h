/* The keys and values of a GGUF header, as one JSON object with keys such as "llama.block_count".
 *
 * Integers of every width are integers, and arrays are arrays. A float that is not finite is null.
 * A string has the file's bytes, which may hold NUL and need not be UTF-8. */
#pragma once

#include <jansson.h>

#include "model/files/gguf/reader.h"

/* Reads `count` keys with their values. Errors name the key. */
json_t *gguf_metadata_read(struct gguf_reader *reader, uint64_t count);
