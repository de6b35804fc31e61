#include "store/folder_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process_mark.h"
#include "base/thread.h"

#define LOCK_FILE "sheaf.owner"

enum {
    TOUCH_INTERVAL_SECONDS = 1,
    WATCH_INTERVAL_MS = 100,
    /* Time for a process that was just killed to let go of its lock. */
    LOCK_PATIENCE_MS = 1000,
    /* Without locks, time for a rival that also found the holder dead to sign the file. */
    RIVAL_PATIENCE_MS = 500,
    SIGNATURE_LIMIT_BYTES = 1024,
    FILE_MODE = 0666,
};

/* The file's lines are "process 12 on HOST", the id of that host's running kernel, and the
 * process's mark. */
struct signature {
    char text[SIGNATURE_LIMIT_BYTES];
    struct timespec touched;
};

struct folder_lock {
    char *path;
    char *signature;
    int descriptor;
    bool has_made_file;
    pthread_t toucher;
    sem_t stop;
};

/* Processes that share this also share their locks, whatever their containers. "" if unknown. */
static char *kernel_id(void)
{
    struct buffer id = {0};
    struct error ignored;
    file_read("/proc/sys/kernel/random/boot_id", SIGNATURE_LIMIT_BYTES, &id, &ignored);
    return buffer_take(&id);
}

static char *own_signature(void)
{
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof host - 1);

    char *kernel = kernel_id();
    char *mark = process_mark_own();
    char *signature = memory_format("process %d on %s\n%s%s", (int)getpid(), host, kernel, mark);
    free(mark);
    free(kernel);
    return signature;
}

/* Opens the file afresh, which makes a network file system look again. Empty if it is missing. */
static struct signature read_signature(const char *path)
{
    struct signature signature = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return signature;
    }

    struct stat status;
    if (fstat(descriptor, &status) == 0 &&
        read(descriptor, signature.text, sizeof signature.text - 1) > 0) {
        signature.touched = status.st_mtim;
    }
    close(descriptor);
    return signature;
}

static bool is_from_this_kernel(const struct signature *signature)
{
    char *kernel = kernel_id();
    bool same = kernel[0] != '\0' && strstr(signature->text, kernel) != NULL;
    free(kernel);
    return same;
}

static enum process_fate fate_of_signer(const struct signature *signature)
{
    const char *last_break = strrchr(signature->text, '\n');
    return last_break && is_from_this_kernel(signature) ? process_mark_fate(last_break + 1)
                                                        : PROCESS_UNKNOWN;
}

static bool is_silent(const struct signature *signature)
{
    return signature->text[0] == '\0' ||
           time(NULL) - signature->touched.tv_sec > FOLDER_LOCK_SILENCE_MS / 1000;
}

/* Waits to see whether someone is touching the file. Its age by this host's clock shortens the
 * wait, but never to less than a few touches, since the clocks may disagree. */
static bool is_being_touched(const char *path, const struct signature *first)
{
    const uint64_t least_ms = 3ULL * TOUCH_INTERVAL_SECONDS * 1000;

    uint64_t start_ms = clock_now_ms();
    uint64_t waited_ms = 0;
    while (waited_ms < (is_silent(first) ? least_ms : FOLDER_LOCK_SILENCE_MS)) {
        clock_sleep_ms(WATCH_INTERVAL_MS);
        waited_ms = clock_now_ms() - start_ms;

        struct signature now = read_signature(path);
        if (now.text[0] == '\0') {
            return false;
        }
        if (now.touched.tv_sec != first->touched.tv_sec ||
            now.touched.tv_nsec != first->touched.tv_nsec) {
            return true;
        }
    }
    return false;
}

enum lock_outcome {
    LOCK_TAKEN,
    LOCK_HELD_BY_ANOTHER,
    LOCK_UNSUPPORTED,
    LOCK_CANNOT_OPEN,
};

static bool open_file(struct folder_lock *lock)
{
    if (lock->descriptor >= 0) {
        close(lock->descriptor);
    }

    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    lock->descriptor = open(lock->path, flags | O_EXCL, FILE_MODE);
    lock->has_made_file = lock->descriptor >= 0;
    if (!lock->has_made_file && errno == EEXIST) {
        lock->descriptor = open(lock->path, flags, FILE_MODE);
    }
    return lock->descriptor >= 0;
}

static enum lock_outcome try_lock(struct folder_lock *lock)
{
    if (!open_file(lock)) {
        return LOCK_CANNOT_OPEN;
    }

    struct flock range = {.l_type = F_WRLCK};
    if (fcntl(lock->descriptor, F_OFD_SETLK, &range) != 0) {
        if (errno == EAGAIN || errno == EACCES) {
            return LOCK_HELD_BY_ANOTHER;
        }
        struct signature found = read_signature(lock->path);
        return fate_of_signer(&found) == PROCESS_ALIVE ? LOCK_HELD_BY_ANOTHER : LOCK_UNSUPPORTED;
    }

    /* The last holder may have removed the file between the two calls above. */
    struct stat status;
    bool is_removed = fstat(lock->descriptor, &status) != 0 || status.st_nlink == 0;
    return is_removed ? LOCK_HELD_BY_ANOTHER : LOCK_TAKEN;
}

/* Whether the signer is known to have gone, without watching the file. */
static bool has_left(const struct signature *signature, bool is_lock_free)
{
    return signature->text[0] == '\0' || (is_lock_free && is_from_this_kernel(signature)) ||
           fate_of_signer(signature) == PROCESS_ENDED;
}

static bool refuse(const char *folder, const struct signature *holder, struct error *error)
{
    return error_set(error, ERROR_BAD_INPUT, "%s is in use by another coordinator (%.*s)", folder,
                     (int)strcspn(holder->text, "\n"), holder->text);
}

struct acquisition {
    bool has_lock;
    struct signature last; /* of the holder that has gone, if there was one */
};

static bool acquire(struct folder_lock *lock, const char *folder, struct acquisition *out,
                    struct error *error)
{
    uint64_t deadline_ms = clock_now_ms() + LOCK_PATIENCE_MS;
    enum lock_outcome outcome = try_lock(lock);
    while (outcome == LOCK_HELD_BY_ANOTHER && clock_now_ms() < deadline_ms) {
        clock_sleep_ms(WATCH_INTERVAL_MS);
        outcome = try_lock(lock);
    }

    struct signature last = {0};
    bool is_held = outcome == LOCK_HELD_BY_ANOTHER;
    if (outcome != LOCK_CANNOT_OPEN) {
        last = read_signature(lock->path);
    }
    if (!is_held && !has_left(&last, outcome == LOCK_TAKEN)) {
        /* The other host may have removed the file meanwhile, so it is opened anew. */
        is_held = is_being_touched(lock->path, &last);
        outcome = is_held ? outcome : try_lock(lock);
    }

    if (outcome == LOCK_CANNOT_OPEN) {
        return error_set_errno(error, "writing %s", lock->path);
    }
    *out = (struct acquisition){.has_lock = outcome == LOCK_TAKEN, .last = last};
    return (!is_held && outcome != LOCK_HELD_BY_ANOTHER) || refuse(folder, &last, error);
}

static bool sign(struct folder_lock *lock, struct error *error)
{
    size_t size = strlen(lock->signature);
    if (pwrite(lock->descriptor, lock->signature, size, 0) != (ssize_t)size ||
        ftruncate(lock->descriptor, (off_t)size) != 0 || fsync(lock->descriptor) != 0) {
        return error_set_errno(error, "writing %s", lock->path);
    }
    return true;
}

/* Without a lock, several may sign at the same moment, and the last signature wins (Fischer's
 * protocol). Whoever made the file signs without delay, so others give it time to do so. */
static bool sign_without_lock(struct folder_lock *lock, const char *folder,
                              const struct acquisition *acquired, struct error *error)
{
    if (lock->has_made_file) {
        return sign(lock, error);
    }

    clock_sleep_ms(RIVAL_PATIENCE_MS);
    struct signature found = read_signature(lock->path);
    if (strcmp(found.text, acquired->last.text) != 0) {
        return refuse(folder, &found, error);
    }

    if (!sign(lock, error)) {
        return false;
    }
    clock_sleep_ms(RIVAL_PATIENCE_MS);
    found = read_signature(lock->path);
    return strcmp(found.text, lock->signature) == 0 || refuse(folder, &found, error);
}

static void *keep_touching(void *argument)
{
    struct folder_lock *lock = argument;
    struct timespec next;
    do {
        futimens(lock->descriptor, NULL);
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += TOUCH_INTERVAL_SECONDS;
    } while (sem_timedwait(&lock->stop, &next) != 0);
    return NULL;
}

static bool start_touching(struct folder_lock *lock, struct error *error)
{
    sem_init(&lock->stop, 0, 0);
    return thread_start_without_signals(&lock->toucher, keep_touching, lock) ||
           error_set_errno(error, "starting a thread");
}

static void free_lock(struct folder_lock *lock)
{
    if (lock->descriptor >= 0) {
        close(lock->descriptor);
    }
    free(lock->signature);
    free(lock->path);
    free(lock);
}

struct folder_lock *folder_lock_take(const char *folder, struct error *error)
{
    struct folder_lock *lock = memory_allocate(1, sizeof *lock);
    lock->path = memory_format("%s/" LOCK_FILE, folder);
    lock->signature = own_signature();
    lock->descriptor = -1;

    struct acquisition acquired = {0};
    if (!acquire(lock, folder, &acquired, error) ||
        !(acquired.has_lock ? sign(lock, error)
                            : sign_without_lock(lock, folder, &acquired, error)) ||
        !start_touching(lock, error)) {
        free_lock(lock);
        return NULL;
    }
    return lock;
}

void folder_lock_release(struct folder_lock *lock)
{
    if (lock == NULL) {
        return;
    }

    sem_post(&lock->stop);
    pthread_join(lock->toucher, NULL);
    sem_destroy(&lock->stop);

    struct error ignored;
    if (folder_lock_check(lock, &ignored)) {
        unlink(lock->path);
    }
    free_lock(lock);
}

bool folder_lock_check(const struct folder_lock *lock, struct error *error)
{
    struct signature found = read_signature(lock->path);
    if (found.text[0] == '\0') {
        return error_set(error, ERROR_SYSTEM, "%s was removed or cannot be read", lock->path);
    }
    if (strcmp(found.text, lock->signature) != 0) {
        return error_set(error, ERROR_SYSTEM, "%s was taken over by another coordinator (%.*s)",
                         lock->path, (int)strcspn(found.text, "\n"), found.text);
    }
    return true;
}

bool folder_lock_is_lost(const struct folder_lock *lock)
{
    struct signature found = read_signature(lock->path);
    if (found.text[0] == '\0') {
        return access(lock->path, F_OK) != 0 && errno == ENOENT;
    }
    return strcmp(found.text, lock->signature) != 0;
}

bool folder_lock_is_present(const char *folder)
{
    char *path = memory_format("%s/" LOCK_FILE, folder);
    struct signature signature = read_signature(path);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (descriptor < 0) {
        return false;
    }

    struct flock range = {.l_type = F_RDLCK};
    bool locks_work = fcntl(descriptor, F_OFD_GETLK, &range) == 0;
    close(descriptor);

    if (locks_work ? range.l_type != F_UNLCK : fate_of_signer(&signature) == PROCESS_ALIVE) {
        return true;
    }
    return !has_left(&signature, locks_work) && !is_silent(&signature);
}
