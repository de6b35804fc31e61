#include "model/files/blob.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "model/files/etag.h"
#include "model/files/partial.h"

/* Waits for the blob's lock. Returns the descriptor whose closing releases it, or -1 where there
 * are no locks to be had. */
static int lock_blob(const struct blob_store *store, const char *etag)
{
    struct error ignored;
    file_make_folders(store->lock_folder, &ignored);

    char *path = memory_format("%s/%s.lock", store->lock_folder, etag);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    free(path);

    if (lock >= 0 && flock(lock, LOCK_EX) != 0) {
        close(lock);
        return -1;
    }
    return lock;
}

static bool is_sound(const char *path, const struct hub_file *file)
{
    struct stat status;
    struct error ignored;
    bool is_match = false;
    return stat(path, &status) == 0 && (uint64_t)status.st_size == file->size_bytes &&
           etag_compare_file(file->etag, path, &is_match, &ignored) && is_match;
}

/* Fails with ERROR_DAMAGED, and deletes the file, if its hash is wrong. */
static bool publish(const char *partial, const char *blob, const char *etag, struct error *error)
{
    bool is_match = false;
    if (!etag_compare_file(etag, partial, &is_match, error)) {
        return false;
    }
    if (!is_match) {
        unlink(partial);
        return error_set(error, ERROR_DAMAGED, "its hash is not the hub's ETag, %s", etag);
    }
    return rename(partial, blob) == 0 || error_set_errno(error, "renaming %s", partial);
}

static bool download(const struct blob_store *store, struct hub_client *client, const char *name,
                     const struct hub_file *file, bool resume, struct error *error)
{
    char *blob = memory_format("%s/%s", store->folder, file->etag);
    bool ok = is_sound(blob, file);
    if (!ok) {
        char *partial = partial_claim(store->folder, file->etag, resume);
        ok = hub_client_download(client, name, file, partial, error) &&
             publish(partial, blob, file->etag, error);
        free(partial);

        /* Another process may have finished first, and removed the partial file. */
        ok = ok || is_sound(blob, file);
    }

    free(blob);
    return ok;
}

bool blob_fetch(const struct blob_store *store, struct hub_client *client, const char *name,
                const struct hub_file *file, struct error *error)
{
    if (!file_make_folders(store->folder, error)) {
        return false;
    }

    int lock = lock_blob(store, file->etag);
    bool ok = download(store, client, name, file, true, error);
    if (!ok && error->code == ERROR_DAMAGED) {
        log_write(LOG_LEVEL_WARNING, "downloading %s: %s; starting again", name, error->message);
        ok = download(store, client, name, file, false, error);
    }

    if (ok) {
        partial_remove(store->folder, file->etag);
        partial_sweep(store->folder);
    } else {
        error->code = ERROR_SYSTEM;
    }
    if (lock >= 0) {
        close(lock);
    }
    return ok || error_prefix(error, "downloading %s", name);
}
