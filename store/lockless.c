#include "store/lockless.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "store/folder_lock.h"

#define READER_PREFIX "sheaf.reader-"

enum {
    /* A reader's transaction takes milliseconds, so after this long it is dead or frozen. */
    READER_PATIENCE_MS = 3000,
    WATCH_INTERVAL_MS = 2,
    CHANGE_COUNTER_OFFSET = 24,
};

/* Each commit raises the counter. A large one writes other pages first, which the time shows. */
struct version {
    uint32_t change_counter;
    off_t size;
    struct timespec modified;
};

struct lockless {
    sqlite3_io_methods methods; /* first, so that the file's pointer to it leads here */
    const sqlite3_io_methods *plain;
    const char *path; /* these two are the connection's */
    const char *journal_path;
    char *folder;

    /* For the writer. */
    bool has_awaited_readers;

    /* For a reader, during a transaction. */
    char *announcement;
    int descriptor;
    struct version version;
    bool may_recover;
    struct folder_lock *recovery;
};

static struct lockless *state_of(const sqlite3_file *file)
{
    return (struct lockless *)file->pMethods;
}

/* The writer */

/* Whether any reader is announced. If told to, it removes their files. */
static bool find_readers(const char *folder, bool removes)
{
    DIR *listing = opendir(folder);
    if (!listing) {
        return false;
    }

    bool is_found = false;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strncmp(entry->d_name, READER_PREFIX, strlen(READER_PREFIX)) != 0) {
            continue;
        }
        is_found = true;
        if (removes) {
            unlinkat(dirfd(listing), entry->d_name, 0);
        }
    }
    closedir(listing);
    return is_found;
}

static void await_readers(const char *folder)
{
    uint64_t deadline_ms = clock_now_ms() + READER_PATIENCE_MS;
    while (find_readers(folder, false)) {
        if (clock_now_ms() >= deadline_ms) {
            find_readers(folder, true);
            return;
        }
        clock_sleep_ms(WATCH_INTERVAL_MS);
    }
}

/* By its first write SQLite has completed the journal's header, which keeps new readers out. */
static int writer_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct lockless *self = state_of(file);
    if (!self->has_awaited_readers) {
        await_readers(self->folder);
        self->has_awaited_readers = true;
    }
    return self->plain->xWrite(file, bytes, size, offset);
}

static int writer_change_lock(sqlite3_file *file, int level)
{
    (void)level;
    state_of(file)->has_awaited_readers = false;
    return SQLITE_OK;
}

/* Nobody else writes, so a journal that it finds was left by a crash. */
static int writer_check_reserved(sqlite3_file *file, int *is_reserved)
{
    (void)file;
    *is_reserved = false;
    return SQLITE_OK;
}

/* A reader */

static struct version read_version(int descriptor)
{
    struct version version = {0};
    struct stat status;
    if (pread(descriptor, &version.change_counter, sizeof version.change_counter,
              CHANGE_COUNTER_OFFSET) >= 0 &&
        fstat(descriptor, &status) == 0) {
        version.size = status.st_size;
        version.modified = status.st_mtim;
    }
    return version;
}

static bool is_unchanged(const struct lockless *self)
{
    struct version now = read_version(self->descriptor);
    return now.change_counter == self->version.change_counter && now.size == self->version.size &&
           now.modified.tv_sec == self->version.modified.tv_sec &&
           now.modified.tv_nsec == self->version.modified.tv_nsec;
}

/* A journal starts with zeros for as long as its transaction has left the database alone. */
static bool has_unfinished_commit(const struct lockless *self)
{
    int descriptor = open(self->journal_path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return errno != ENOENT;
    }

    char first = 0;
    bool is_unfinished = read(descriptor, &first, 1) < 0 || first != 0;
    close(descriptor);
    return is_unfinished;
}

/* This fails for a user who may only read the folder. Commits then do not wait for that reader. */
static void announce(struct lockless *self)
{
    char *path = memory_format("%s/" READER_PREFIX "XXXXXX", self->folder);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0) {
        free(path);
        return;
    }
    close(descriptor);
    self->announcement = path;
}

static void end_reading(struct lockless *self)
{
    if (self->announcement) {
        unlink(self->announcement);
        free(self->announcement);
        self->announcement = NULL;
    }
    if (self->descriptor >= 0) {
        close(self->descriptor);
        self->descriptor = -1;
    }
}

static int begin_reading(struct lockless *self)
{
    announce(self);

    /* Opening the file afresh makes a network file system drop the pages that it has cached. */
    self->descriptor = open(self->path, O_RDONLY | O_CLOEXEC);
    if (self->descriptor < 0) {
        end_reading(self);
        return SQLITE_CANTOPEN;
    }

    self->version = read_version(self->descriptor);
    self->may_recover = has_unfinished_commit(self);
    if ((self->may_recover && folder_lock_is_present(self->folder)) || !is_unchanged(self)) {
        end_reading(self);
        return SQLITE_BUSY;
    }
    return SQLITE_OK;
}

static int begin_recovery(struct lockless *self)
{
    struct error error = {0};
    self->recovery = folder_lock_take(self->folder, &error);
    if (self->recovery) {
        return SQLITE_OK;
    }
    return error.code == ERROR_BAD_INPUT ? SQLITE_BUSY : SQLITE_READONLY_ROLLBACK;
}

static int reader_lock(sqlite3_file *file, int level)
{
    struct lockless *self = state_of(file);
    if (level == SQLITE_LOCK_SHARED) {
        return self->descriptor >= 0 ? SQLITE_OK : begin_reading(self);
    }

    /* A check may reserve the file without writing. Only undoing a commit changes anything. */
    bool changes_files = level > SQLITE_LOCK_RESERVED || self->may_recover;
    return changes_files && !self->recovery ? begin_recovery(self) : SQLITE_OK;
}

static int reader_unlock(sqlite3_file *file, int level)
{
    struct lockless *self = state_of(file);
    if (self->recovery) {
        self->version = read_version(self->descriptor);
        folder_lock_release(self->recovery);
        self->recovery = NULL;
        self->may_recover = false;
    }
    if (level == SQLITE_LOCK_NONE) {
        end_reading(self);
    }
    return SQLITE_OK;
}

/* SQLite leaves a journal alone if a writer has reserved the file. */
static int reader_check_reserved(sqlite3_file *file, int *is_reserved)
{
    *is_reserved = !state_of(file)->may_recover;
    return SQLITE_OK;
}

static int reader_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    const struct lockless *self = state_of(file);
    int status = self->plain->xRead(file, bytes, size, offset);
    return self->recovery || is_unchanged(self) ? status : LOCKLESS_OVERTAKEN;
}

/* Both */

static int close_file(sqlite3_file *file)
{
    struct lockless *self = state_of(file);
    self->methods.xUnlock(file, SQLITE_LOCK_NONE);
    file->pMethods = self->plain;

    free(self->folder);
    free(self);
    return file->pMethods->xClose(file);
}

/* SQLite's own status does not tell a lock that is held from one that cannot be had. */
static bool has_locks(sqlite3_file *file)
{
    errno = 0;
    if (file->pMethods->xLock(file, SQLITE_LOCK_SHARED) == SQLITE_OK) {
        file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
        return true;
    }
    return errno != ENOSYS && errno != ENOLCK && errno != EOPNOTSUPP;
}

void lockless_adopt(sqlite3 *connection, bool is_writer)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (has_locks(file)) {
        return;
    }

    const char *path = sqlite3_db_filename(connection, "main");
    struct lockless *self = memory_allocate(1, sizeof *self);
    *self = (struct lockless){
        .methods = *file->pMethods,
        .plain = file->pMethods,
        .path = path,
        .journal_path = sqlite3_filename_journal(path),
        .folder = memory_copy(path, (size_t)(strrchr(path, '/') - path)),
        .descriptor = -1,
    };

    self->methods.xClose = close_file;
    if (is_writer) {
        self->methods.xWrite = writer_write;
        self->methods.xLock = writer_change_lock;
        self->methods.xUnlock = writer_change_lock;
        self->methods.xCheckReservedLock = writer_check_reserved;
    } else {
        self->methods.xRead = reader_read;
        self->methods.xLock = reader_lock;
        self->methods.xUnlock = reader_unlock;
        self->methods.xCheckReservedLock = reader_check_reserved;
    }
    file->pMethods = &self->methods;
}
