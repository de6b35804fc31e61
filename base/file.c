#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/entropy.h"
#include "base/memory.h"

enum {
    READ_CHUNK_BYTES = 1 << 16,
    WALK_DESCRIPTORS = 16,
};

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_exists_in(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

bool file_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_read(const char *path, size_t limit_bytes, struct buffer *out, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "%s: %s", path, strerror(errno));
    }

    size_t start = out->size;
    size_t got = READ_CHUNK_BYTES;
    while (got == READ_CHUNK_BYTES && out->size - start <= limit_bytes) {
        got = fread(buffer_extend(out, READ_CHUNK_BYTES), 1, READ_CHUNK_BYTES, file);
        buffer_truncate(out, out->size - READ_CHUNK_BYTES + got);
    }

    bool ok = true;
    if (ferror(file)) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s: %s", path, strerror(errno));
    } else if (out->size - start > limit_bytes) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s: larger than the limit of %zu bytes", path,
                       limit_bytes);
    }
    fclose(file);
    return ok;
}

char *file_read_text(const char *path, size_t limit_bytes)
{
    struct buffer text = {0};
    struct error ignored;
    if (!file_read(path, limit_bytes, &text, &ignored)) {
        buffer_free(&text);
    }
    return buffer_take(&text);
}

bool file_read_at(int descriptor, const char *path, uint64_t offset_bytes, size_t size, void *out,
                  struct error *error)
{
    size_t done = 0;
    while (done < size) {
        off_t offset = (off_t)(offset_bytes + done);
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(descriptor, (char *)out + done, size - done, offset));
        if (got < 0) {
            return error_set_errno(error, "reading %s", path);
        }
        if (got == 0) {
            return error_set(error, ERROR_BAD_INPUT, "%s: truncated while in use", path);
        }
        done += (size_t)got;
    }
    return true;
}

static bool write_whole(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wbe");
    if (file == NULL) {
        return false;
    }

    bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

bool file_replace(const char *path, const void *bytes, size_t size, struct error *error)
{
    /* Threads of two hosts that share the folder may have the same id. */
    char *temporary = memory_format("%s.%08x.tmp", path, entropy_word());

    bool ok = write_whole(temporary, bytes, size) && rename(temporary, path) == 0;
    if (!ok) {
        error_set_errno(error, "writing %s", path);
        unlink(temporary);
    }

    free(temporary);
    return ok;
}

bool file_check_room(const char *path, uint64_t needed_bytes, struct error *error)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0) {
        return error_set_errno(error, "reading %s", path);
    }

    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    return needed_bytes <= free_bytes ||
           error_set(error, ERROR_SYSTEM,
                     "%" PRIu64 " more bytes are needed, and %" PRIu64 " are free", needed_bytes,
                     free_bytes);
}

bool file_flush(const char *path, struct error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool ok =
        (descriptor >= 0 && fsync(descriptor) == 0) || error_set_errno(error, "writing %s", path);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return ok;
}

bool file_make_folders(const char *path, struct error *error)
{
    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && end < length) {
            continue;
        }

        char *folder = memory_copy(path, end);
        bool ok = mkdir(folder, ACCESSPERMS) == 0 || (errno == EEXIST && file_is_folder(folder));
        if (!ok) {
            error_set_errno(error, "making the folder %s", folder);
        }
        free(folder);
        if (!ok) {
            return false;
        }
    }
    return true;
}

bool file_make_parent(const char *path, struct error *error)
{
    char *parent = memory_copy(path, (size_t)(strrchr(path, '/') - path));
    bool ok = file_make_folders(parent, error);
    free(parent);
    return ok;
}

bool file_write_text(const char *path, const char *text, struct error *error)
{
    return file_make_parent(path, error) && file_replace(path, text, strlen(text), error);
}

bool file_check_writable_folder(const char *path, struct error *error)
{
    char *copy = memory_copy_string(path);
    char *nearest = copy;
    while (!file_exists(nearest) && strcmp(nearest, ".") != 0) {
        nearest = dirname(nearest);
    }

    bool ok = false;
    if (!file_is_folder(nearest)) {
        error_set(error, ERROR_BAD_INPUT, "%s is a file, not a folder", nearest);
    } else {
        ok = access(nearest, W_OK | X_OK) == 0 || error_set_errno(error, "writing in %s", nearest);
    }
    free(copy);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

bool file_remove_tree(const char *path, struct error *error)
{
    if (nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT) {
        return error_set_errno(error, "removing %s", path);
    }
    return true;
}
