#include "base/atomic_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/entropy.h"
#include "base/memory.h"

/* A file with no name leaves nothing behind after a kill. Network file systems have none. */
static int create(struct atomic_file *file, mode_t mode)
{
    char *copy = memory_copy_string(file->path);
    int descriptor = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    free(copy);

    if (descriptor < 0) {
        descriptor = open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        file->is_linked = descriptor >= 0;
    }
    return descriptor;
}

bool atomic_file_open(struct atomic_file *file, const char *path, struct error *error)
{
    *file = (struct atomic_file){
        .path = path,
        .temporary = memory_format("%s.%08x.tmp", path, entropy_word()),
    };

    struct stat old;
    bool replaces = stat(path, &old) == 0;
    mode_t mode = replaces ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    int descriptor = create(file, mode);
    file->stream = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
    if (!file->stream) {
        return error_set_errno(error, "writing %s", path);
    }

    /* This only undoes the umask, so a file system that has no permissions may refuse it. */
    if (replaces) {
        fchmod(descriptor, mode);
    }
    return true;
}

bool atomic_file_commit(struct atomic_file *file, struct error *error)
{
    int descriptor = fileno(file->stream);
    bool ok = fflush(file->stream) == 0 && fsync(descriptor) == 0;

    char *unnamed = memory_format("/proc/self/fd/%d", descriptor);
    if (ok && !file->is_linked) {
        ok = linkat(AT_FDCWD, unnamed, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) == 0;
        file->is_linked = ok;
    }

    ok = ok && rename(file->temporary, file->path) == 0;
    if (ok) {
        file->is_linked = false;
    } else {
        error_set_errno(error, "writing %s", file->path);
    }
    free(unnamed);
    return ok;
}

void atomic_file_close(struct atomic_file *file)
{
    if (file->stream) {
        fclose(file->stream);
    }
    if (file->is_linked) {
        unlink(file->temporary);
    }
    free(file->temporary);
    *file = (struct atomic_file){0};
}
