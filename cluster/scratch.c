#include "cluster/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "transport/zeromq/zeromq.h"

#define PREFIX "sheaf-run-"
#define TEMPLATE PREFIX "HOSTHASH-XXXXXX"
#define SOCKET_NAME "socket"

/* Made once the folder is locked. Without it, a folder is either still being set up or not ours. */
#define MARKER_NAME ".sheaf-scratch"

static const char *choose_parent(void)
{
    const char *parent = getenv("TMPDIR");
    size_t room = ZEROMQ_IPC_PATH_BYTES - strlen("/" TEMPLATE "/" SOCKET_NAME);
    return parent && parent[0] == '/' && strlen(parent) <= room ? parent : "/tmp";
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_if_abandoned(const char *path)
{
    int descriptor = open_folder(path);
    if (descriptor < 0) {
        return;
    }

    struct stat status;
    struct error ignored;
    if (fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
        faccessat(descriptor, MARKER_NAME, F_OK, 0) == 0 &&
        flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
        file_remove_tree(path, &ignored);
    }
    close(descriptor);
}

static void remove_all_abandoned(const char *parent, const char *own_prefix)
{
    DIR *listing = opendir(parent);
    if (!listing) {
        return;
    }

    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strncmp(entry->d_name, own_prefix, strlen(own_prefix)) != 0) {
            continue;
        }

        char *path = memory_format("%s/%s", parent, entry->d_name);
        remove_if_abandoned(path);
        free(path);
    }
    closedir(listing);
}

/* Where locks do not work the folder stays unmarked, and no other run will touch it. */
static void mark_in_use(struct scratch *scratch)
{
    scratch->lock_fd = open_folder(scratch->folder);
    if (scratch->lock_fd >= 0 && flock(scratch->lock_fd, LOCK_EX | LOCK_NB) == 0) {
        mkdirat(scratch->lock_fd, MARKER_NAME, S_IRWXU);
    }
}

bool scratch_open(struct scratch *scratch, struct error *error)
{
    /* Hosts may share the parent without seeing each other's locks, so each cleans only its own. */
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    char *prefix =
        memory_format(PREFIX "%.8s-", hash_format(hash_bytes(host, strlen(host))).digits);

    const char *parent = choose_parent();
    remove_all_abandoned(parent, prefix);
    char *folder = memory_format("%s/%sXXXXXX", parent, prefix);
    free(prefix);

    if (!mkdtemp(folder)) {
        error_set_errno(error, "making a temporary folder in %s", parent);
        free(folder);
        return false;
    }

    scratch->folder = folder;
    scratch->job_folder = memory_format("%s/job", folder);
    scratch->endpoint = memory_format("ipc://%s/" SOCKET_NAME, folder);
    mark_in_use(scratch);
    return true;
}

void scratch_close(struct scratch *scratch)
{
    if (!scratch->folder) {
        return;
    }

    struct error ignored;
    file_remove_tree(scratch->folder, &ignored);
    if (scratch->lock_fd >= 0) {
        close(scratch->lock_fd);
    }

    free(scratch->folder);
    free(scratch->job_folder);
    free(scratch->endpoint);
    *scratch = (struct scratch){0};
}
