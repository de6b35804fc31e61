#include "store/checksum.h"

#include <string.h>

#include "base/hash.h"

/* Field 100, of 64 bits. */
static const uint8_t tag[] = {0xA1, 0x06};

void checksum_append(struct buffer *out, size_t start, uint64_t seed)
{
    uint64_t checksum = hash_checksum(buffer_string(out) + start, out->size - start, seed);
    buffer_append(out, tag, sizeof tag);
    buffer_append(out, &checksum, sizeof checksum);
}

bool checksum_is_present(const void *record, size_t size)
{
    return size >= CHECKSUM_BYTES &&
           memcmp((const char *)record + size - CHECKSUM_BYTES, tag, sizeof tag) == 0;
}

bool checksum_holds(const void *record, size_t size, uint64_t seed)
{
    if (!checksum_is_present(record, size)) {
        return false;
    }
    uint64_t checksum = hash_checksum(record, size - CHECKSUM_BYTES, seed);
    return memcmp((const char *)record + size - sizeof checksum, &checksum, sizeof checksum) == 0;
}
