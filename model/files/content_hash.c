#include "model/files/content_hash.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "model/files/environment.h"

enum {
    CHUNK_BYTES = 1 << 18, /* part of the hash's definition */
    REMEMBER_FROM_BYTES = 1 << 22,
    SETTLED_SECONDS = 2,
};

static bool hash_contents(int descriptor, const char *path, uint64_t size_bytes, struct hash *out,
                          struct error *error)
{
    char *chunk = memory_allocate(CHUNK_BYTES, 1);
    *out = (struct hash){0};

    bool ok = true;
    for (uint64_t done = 0; ok && done < size_bytes; done += CHUNK_BYTES) {
        size_t size = size_min(size_bytes - done, CHUNK_BYTES);
        ok = file_read_at(descriptor, path, done, size, chunk, error);
        *out = hash_chain(*out, chunk, size);
    }

    free(chunk);
    return ok;
}

/* The time of the last change of status counts too, since tools that copy restore the other. */
static struct hash_text identify(const char *path, const struct stat *status)
{
    struct hash key = hash_bytes(path, strlen(path));
    key = hash_chain_number(key, (uint64_t)status->st_size);
    key = hash_chain_number(key, status->st_ino);
    key = hash_chain(key, &status->st_mtim, sizeof status->st_mtim);
    key = hash_chain(key, &status->st_ctim, sizeof status->st_ctim);
    return hash_format(key);
}

static bool recall(const char *note_path, struct hash *out)
{
    struct buffer text = {0};
    struct error ignored;
    bool found = file_read(note_path, sizeof(struct hash_text), &text, &ignored) &&
                 hash_parse(buffer_string(&text), out);
    buffer_free(&text);
    return found;
}

/* A note that cannot be written only costs time. */
static void remember(const char *folder, const char *note_path, struct hash hash)
{
    struct hash_text text = hash_format(hash);
    struct error ignored;
    if (file_make_folders(folder, &ignored)) {
        file_replace(note_path, text.digits, strlen(text.digits), &ignored);
    }
}

static bool hash_open_file(int descriptor, const char *path, struct hash *out, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return error_set_errno(error, "reading %s", path);
    }

    /* A file that changed just now could change again within the same tick of its clock. */
    bool is_settled = time(NULL) - status.st_ctim.tv_sec >= SETTLED_SECONDS;
    if (status.st_size < REMEMBER_FROM_BYTES || !is_settled) {
        return hash_contents(descriptor, path, (uint64_t)status.st_size, out, error);
    }

    char *cache = environment_user_cache();
    char *folder = memory_format("%s/sheaf/hashes", cache);
    char *note_path = memory_format("%s/%s", folder, identify(path, &status).digits);

    bool ok = recall(note_path, out);
    if (!ok && hash_contents(descriptor, path, (uint64_t)status.st_size, out, error)) {
        remember(folder, note_path, *out);
        ok = true;
    }

    free(note_path);
    free(folder);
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
        ok = hash_open_file(descriptor, real_path, out, error);
        close(descriptor);
    }

    free(real_path);
    return ok;
}
