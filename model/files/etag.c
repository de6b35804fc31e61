#include "model/files/etag.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"

enum {
    CHUNK_BYTES = 1 << 16,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

bool etag_is_hash(const char *etag)
{
    size_t digits = strspn(etag, "0123456789abcdefABCDEF");
    return etag[digits] == '\0' && (digits == SHA1_DIGITS || digits == SHA256_DIGITS);
}

/* Appends the digits of the hash. Git hashes a header with the size, and then the contents. */
static bool hash_stream(FILE *stream, const EVP_MD *algorithm, bool as_git_blob, struct buffer *out)
{
    struct stat status;
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    bool ok = fstat(fileno(stream), &status) == 0 && fseek(stream, 0, SEEK_SET) == 0 &&
              EVP_DigestInit(state, algorithm);

    char chunk[CHUNK_BYTES];
    if (ok && as_git_blob) {
        int length = snprintf(chunk, sizeof chunk, "blob %lld", (long long)status.st_size);
        ok = EVP_DigestUpdate(state, chunk, (size_t)length + 1);
    }
    while (ok && !feof(stream)) {
        size_t size = fread(chunk, 1, sizeof chunk, stream);
        ok = !ferror(stream) && EVP_DigestUpdate(state, chunk, size);
    }

    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned digest_bytes = 0;
    ok = ok && EVP_DigestFinal(state, digest, &digest_bytes);
    for (unsigned i = 0; ok && i < digest_bytes; i++) {
        buffer_append_format(out, "%02x", digest[i]);
    }

    EVP_MD_CTX_free(state);
    return ok;
}

static bool compare_stream(FILE *stream, const char *etag, bool as_git_blob, bool *is_match)
{
    const EVP_MD *algorithm = strlen(etag) == SHA1_DIGITS ? EVP_sha1() : EVP_sha256();
    struct buffer digits = {0};
    bool ok = hash_stream(stream, algorithm, as_git_blob, &digits);
    *is_match = ok && strcasecmp(buffer_string(&digits), etag) == 0;
    buffer_free(&digits);
    return ok;
}

bool etag_compare_file(const char *etag, const char *path, bool *is_match, struct error *error)
{
    if (!etag_is_hash(etag)) {
        *is_match = true;
        return true;
    }

    FILE *stream = fopen(path, "rbe");
    if (stream == NULL) {
        return error_set_errno(error, "reading %s", path);
    }

    /* The usual form goes first, so that a sound file is read once. */
    bool is_usually_git = strlen(etag) == SHA1_DIGITS;
    bool ok = compare_stream(stream, etag, is_usually_git, is_match) &&
              (*is_match || compare_stream(stream, etag, !is_usually_git, is_match));
    if (!ok) {
        error_set_errno(error, "hashing %s", path);
    }

    fclose(stream);
    return ok;
}
