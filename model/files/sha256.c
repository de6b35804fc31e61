#include "model/files/sha256.h"

#include <sodium.h>
#include <stdio.h>
#include <strings.h>

enum {
    CHUNK_BYTES = 1 << 16
};

bool sha256_compare_file(const char *path, const char *digits, bool *is_equal, struct error *error)
{
    FILE *stream = fopen(path, "rbe");
    if (stream == NULL) {
        return error_set_errno(error, "reading %s", path);
    }

    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    unsigned char chunk[CHUNK_BYTES];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, stream)) > 0;) {
        crypto_hash_sha256_update(&state, chunk, size);
    }
    bool ok = !ferror(stream) || error_set_errno(error, "reading %s", path);
    fclose(stream);

    unsigned char digest[crypto_hash_sha256_BYTES];
    char found[2 * sizeof digest + 1];
    crypto_hash_sha256_final(&state, digest);
    sodium_bin2hex(found, sizeof found, digest, sizeof digest);
    *is_equal = strcasecmp(found, digits) == 0;
    return ok;
}
