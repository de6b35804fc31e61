#include "model/files/partial.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/entropy.h"
#include "base/file.h"
#include "base/host.h"
#include "base/memory.h"
#include "model/files/etag.h"

enum {
    ABANDONED_SECONDS = 60 * 60, /* longer than any wait between retries */
    EXPIRED_SECONDS = 7 * 24 * 60 * 60,
    COPY_BYTES = 1 << 30,
};

static const char suffix[] = ".incomplete";

/* huggingface_hub names its own ETAG.RANDOM.incomplete, and formerly ETAG.incomplete. */
struct partial {
    char *path;
    char *etag;
    char *writer; /* what stands between the ETag and the suffix; may be empty */
    off_t size_bytes;
    time_t idle_seconds;
};

struct partial_list {
    struct partial *items;
    size_t count;
    size_t capacity;
};

/* An ETag may hold dots too, so they are written as commas in the name of a writer. */
static char *name_writer(int thread_id)
{
    char *name = host_process_name(thread_id);
    for (char *dot = strchr(name, '.'); dot != NULL; dot = strchr(dot, '.')) {
        *dot = ',';
    }
    return name;
}

static void add_if_partial(struct partial_list *list, const char *folder, const char *name)
{
    const char *end = strrchr(name, '.');
    if (end == NULL || strcmp(end, suffix) != 0) {
        return;
    }

    char *path = memory_format("%s/%s", folder, name);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        free(path);
        return;
    }

    char *etag = memory_copy(name, (size_t)(end - name));
    char *dot = strrchr(etag, '.');
    if (dot != NULL) {
        *dot = '\0';
    }
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct partial){
        .path = path,
        .etag = etag,
        .writer = memory_copy_string(dot != NULL ? dot + 1 : ""),
        .size_bytes = status.st_size,
        .idle_seconds = time(NULL) - status.st_mtime,
    };
}

static struct partial_list list_partials(const char *folder)
{
    struct partial_list list = {0};
    DIR *entries = opendir(folder);
    if (entries == NULL) {
        return list;
    }

    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
        add_if_partial(&list, folder, entry->d_name);
    }
    closedir(entries);
    return list;
}

static void free_list(struct partial_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].etag);
        free(list->items[i].writer);
    }
    free(list->items);
}

static bool is_sheafs(const struct partial *partial)
{
    return strchr(partial->writer, ':') != NULL;
}

/* glibc has gettid only since 2.30. */
static pid_t own_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* Whether the writer was a thread of this host that has ended, or this thread earlier. */
static bool has_writer_ended(const struct partial *partial)
{
    if (!is_sheafs(partial)) {
        return false;
    }

    int thread_id = (int)strtol(strchr(partial->writer, ':') + 1, NULL, 10);
    char *local_name = name_writer(thread_id);
    bool is_local = strncmp(partial->writer, local_name, strlen(local_name)) == 0;
    free(local_name);
    return is_local &&
           (thread_id == own_thread_id() || (kill(thread_id, 0) != 0 && errno == ESRCH));
}

static bool is_abandoned(const struct partial *partial)
{
    return partial->idle_seconds > ABANDONED_SECONDS || has_writer_ended(partial);
}

/* A copy that stops early is as good a start as any. */
static void copy_start(const char *from, const char *to)
{
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0) {
        return;
    }

    int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (target >= 0) {
        while (sendfile(target, source, NULL, COPY_BYTES) > 0) {
        }
        close(target);
    }
    close(source);
}

/* Without a hash to check the result, only a file that had one writer for certain will do. */
static const struct partial *find_longest(const struct partial_list *list, const char *etag)
{
    const struct partial *longest = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct partial *partial = &list->items[i];
        bool fits = strcmp(partial->etag, etag) == 0 && (etag_is_hash(etag) || is_sheafs(partial));
        if (fits && (longest == NULL || partial->size_bytes > longest->size_bytes)) {
            longest = partial;
        }
    }
    return longest;
}

static void take_over(const struct partial *partial, const char *path)
{
    bool may_move = is_abandoned(partial) && access(partial->path, W_OK) == 0;
    if (may_move && rename(partial->path, path) == 0) {
        utimensat(AT_FDCWD, path, NULL, 0);
    } else {
        copy_start(partial->path, path);
    }
}

char *partial_claim(const char *folder, const char *etag, bool resume)
{
    char *writer = name_writer(own_thread_id());
    char *path = memory_format("%s/%s.%s:%08x%s", folder, etag, writer, entropy_word(), suffix);
    free(writer);

    struct partial_list list = list_partials(folder);
    const struct partial *longest = resume ? find_longest(&list, etag) : NULL;
    if (longest != NULL) {
        take_over(longest, path);
    }

    for (size_t i = 0; i < list.count; i++) {
        if (strcmp(list.items[i].etag, etag) == 0 && is_abandoned(&list.items[i])) {
            unlink(list.items[i].path);
        }
    }
    free_list(&list);
    return path;
}

void partial_remove(const char *folder, const char *etag)
{
    struct partial_list list = list_partials(folder);
    for (size_t i = 0; i < list.count; i++) {
        const struct partial *partial = &list.items[i];

        /* Sheaf takes the finished blob when its own file goes, but huggingface_hub would fail. */
        bool may_go = is_sheafs(partial) || partial->writer[0] == '\0';
        if (may_go && strcmp(partial->etag, etag) == 0) {
            unlink(partial->path);
        }
    }
    free_list(&list);
}

void partial_sweep(const char *folder)
{
    struct partial_list list = list_partials(folder);
    for (size_t i = 0; i < list.count; i++) {
        const struct partial *partial = &list.items[i];
        bool is_needless = is_abandoned(partial) && file_exists_in(folder, partial->etag);
        if (is_needless || partial->idle_seconds > EXPIRED_SECONDS) {
            unlink(partial->path);
        }
    }
    free_list(&list);
}
