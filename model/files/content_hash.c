#include "model/files/content_hash.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "model/files/environment.h"

enum {
    CHUNK_BYTES = 1 << 18, /* part of the hash's definition */
    REMEMBER_FROM_BYTES = 1 << 22,
    ANNOUNCE_FROM_BYTES = 1 << 28,
    SETTLED_SECONDS = 2,
};

/* The bytes of a file that are hashed. */
struct extent {
    uint64_t offset_bytes;
    uint64_t size_bytes;
};

static bool hash_contents(int descriptor, const char *path, struct extent extent, struct hash *out,
                          struct error *error)
{
    if (extent.size_bytes >= ANNOUNCE_FROM_BYTES) {
        log_write(LOG_LEVEL_INFO, "hashing %zu MB of %s", (size_t)(extent.size_bytes / MEGABYTE),
                  path);
    }

    char *chunk = memory_allocate(CHUNK_BYTES, 1);
    *out = (struct hash){0};

    bool ok = true;
    for (uint64_t done = 0; ok && done < extent.size_bytes; done += CHUNK_BYTES) {
        size_t size = size_min(extent.size_bytes - done, CHUNK_BYTES);
        ok = file_read_at(descriptor, path, extent.offset_bytes + done, size, chunk, error);
        *out = hash_chain(*out, chunk, size);
    }

    free(chunk);
    return ok;
}

/* The time of the last change of status counts too, since tools that copy restore the other. */
static struct hash_text identify(const char *path, const struct stat *status, struct extent extent)
{
    struct hash key = hash_bytes(path, strlen(path));
    key = hash_chain_number(key, (uint64_t)status->st_size);
    key = hash_chain_number(key, status->st_ino);
    key = hash_chain(key, &status->st_mtim, sizeof status->st_mtim);
    key = hash_chain(key, &status->st_ctim, sizeof status->st_ctim);
    if (extent.size_bytes != (uint64_t)status->st_size) {
        key = hash_chain(key, &extent, sizeof extent);
    }
    return hash_format(key);
}

/* `part` is NULL for the whole file. */
static bool hash_open_file(int descriptor, const char *path, const struct extent *part,
                           struct hash *out, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return error_set_errno(error, "reading %s", path);
    }

    struct extent extent = part != NULL ? *part : (struct extent){0, (uint64_t)status.st_size};

    /* A file that changed just now could change again within the same tick of its clock. */
    bool is_settled = time(NULL) - status.st_ctim.tv_sec >= SETTLED_SECONDS;
    if (extent.size_bytes < REMEMBER_FROM_BYTES || !is_settled) {
        return hash_contents(descriptor, path, extent, out, error);
    }

    char *cache = environment_user_cache();
    char *note_path =
        memory_format("%s/sheaf/hashes/%s", cache, identify(path, &status, extent).digits);
    char *note = file_read_text(note_path, sizeof(struct hash_text));

    bool ok = hash_parse(note, out);
    if (!ok && hash_contents(descriptor, path, extent, out, error)) {
        /* A note that cannot be written only costs time. */
        struct error ignored;
        file_write_text(note_path, hash_format(*out).digits, &ignored);
        ok = true;
    }

    free(note);
    free(note_path);
    free(cache);
    return ok;
}

bool content_hash_of_file(const char *path, struct hash *out, struct error *error)
{
    char *real_path = realpath(path, NULL);
    int descriptor = real_path != NULL ? open(real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    bool ok = false;
    if (descriptor < 0) {
        error_set_errno(error, "reading %s", path);
    } else {
        ok = hash_open_file(descriptor, real_path, NULL, out, error);
        close(descriptor);
    }

    free(real_path);
    return ok;
}

bool content_hash_chain_file(struct hash *hash, const char *path, struct error *error)
{
    struct hash contents;
    if (!content_hash_of_file(path, &contents, error)) {
        return false;
    }
    *hash = hash_chain(*hash, &contents, sizeof contents);
    return true;
}

bool content_hash_of_tensor(const struct tensor *tensor, struct hash *out, struct error *error)
{
    struct extent part = {tensor->offset_bytes, tensor->element_count * tensor->element_bytes};
    return hash_open_file(tensor->descriptor, tensor->path, &part, out, error);
}
