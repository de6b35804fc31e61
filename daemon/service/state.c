#include "daemon/service/state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/version.h"

#define ENTRY_FILE "queue.json"
#define MARK_FILE "sheaf.state"

enum {
    ENTRY_LIMIT_BYTES = 64 << 10,
    MARK_LIMIT_BYTES = 4096,
};

static bool flush_to_disk(const char *path, struct error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool ok =
        (descriptor >= 0 && fsync(descriptor) == 0) || error_set_errno(error, "writing %s", path);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return ok;
}

static bool check_mark(const char *mark, struct error *error)
{
    struct buffer text = {0};
    bool ok =
        file_read(mark, MARK_LIMIT_BYTES, &text, error) &&
        version_check(mark, strtoull(buffer_string(&text), NULL, 10), STATE_FORMAT_VERSION, error);
    buffer_free(&text);
    return ok;
}

/* The daemon deletes what lies in two of its folders, so it must not adopt someone else's. */
static bool write_mark(const struct state *state, const char *folder, const char *mark,
                       struct error *error)
{
    if (file_exists(state->jobs) || file_exists(state->uploads) || file_exists(state->scratch)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is not a state folder, yet holds jobs, uploads or scratch; "
                         "choose another --state",
                         folder);
    }

    char *text = memory_format("%d\n", STATE_FORMAT_VERSION);
    bool ok = file_replace(mark, text, strlen(text), error) && flush_to_disk(folder, error);
    free(text);
    return ok;
}

static bool claim_names(const struct state *state, const char *folder, struct error *error)
{
    char *mark = memory_format("%s/" MARK_FILE, folder);
    bool ok = file_exists(mark) ? check_mark(mark, error) : write_mark(state, folder, mark, error);
    free(mark);
    return ok;
}

/* Makes the folder if need be. One of another user's is refused, as they could open it up again. */
static bool make_own_folder(const char *folder, struct stat *status, struct error *error)
{
    if (mkdir(folder, S_IRWXU) != 0 && !file_make_folders(folder, error)) {
        return false;
    }
    if (stat(folder, status) != 0) {
        return error_set_errno(error, "reading %s", folder);
    }

    if (status->st_uid != geteuid() || (status->st_mode & S_ISVTX)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s %s, and the daemon's state must be private: give --state a folder "
                         "of this user's own, such as a new one inside it",
                         folder,
                         status->st_uid != geteuid() ? "belongs to another user"
                                                     : "is shared by all users");
    }
    return true;
}

static bool close_to_others(const char *folder, struct error *error)
{
    return chmod(folder, S_IRWXU) == 0 || error_set_errno(error, "making %s private", folder);
}

static bool make_private_folder(const char *folder, struct error *error)
{
    struct stat status;
    return make_own_folder(folder, &status, error) && close_to_others(folder, error);
}

/* Another user's shell may still be inside one. A job whose folder is amiss fails by itself. */
static bool close_jobs_to_others(const struct state *state, struct error *error)
{
    size_t count = 0;
    struct hash *ids = state_list_jobs(state, &count, error);
    if (!ids) {
        return false;
    }

    for (size_t i = 0; i < count; i++) {
        char *folder = state_job_folder(state, ids[i]);
        chmod(folder, S_IRWXU);
        free(folder);
    }
    free(ids);
    return true;
}

bool state_open(struct state *state, const char *folder, struct error *error)
{
    *state = (struct state){
        .jobs = memory_format("%s/jobs", folder),
        .uploads = memory_format("%s/uploads", folder),
        .scratch = memory_format("%s/scratch", folder),
    };
    if (folder[0] == '\0' || (file_exists(folder) && !file_is_folder(folder))) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" is not a folder", folder);
    }

    struct stat status;
    if (!make_own_folder(folder, &status, error)) {
        return false;
    }
    state->lock = folder_lock_take(folder, error);
    if (!state->lock || !claim_names(state, folder, error) || !close_to_others(folder, error)) {
        return false;
    }
    if (status.st_mode & (S_IRWXG | S_IRWXO)) {
        log_write(LOG_LEVEL_INFO, "closed %s to other users", folder);
    }

    return file_remove_tree(state->scratch, error) && make_private_folder(state->scratch, error) &&
           make_private_folder(state->uploads, error) && make_private_folder(state->jobs, error) &&
           close_jobs_to_others(state, error) && flush_to_disk(folder, error);
}

void state_close(struct state *state)
{
    folder_lock_release(state->lock);
    free(state->jobs);
    free(state->uploads);
    free(state->scratch);
    *state = (struct state){0};
}

bool state_check_outside(const char *job_folder, struct error *error)
{
    char *folder = memory_format("%s/../..", job_folder);
    bool is_served = file_exists_in(job_folder, ENTRY_FILE) && file_exists_in(folder, MARK_FILE) &&
                     folder_lock_is_present(folder);
    free(folder);

    if (is_served) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s belongs to a running daemon; `sheaf fetch` copies it to a folder of "
                         "your own",
                         job_folder);
    }
    return true;
}

char *state_job_folder(const struct state *state, struct hash id)
{
    return memory_format("%s/%s", state->jobs, hash_format(id).digits);
}

struct hash *state_list_jobs(const struct state *state, size_t *count, struct error *error)
{
    DIR *folder = opendir(state->jobs);
    if (!folder) {
        error_set_errno(error, "reading %s", state->jobs);
        return NULL;
    }

    size_t capacity = 1;
    struct hash *ids = memory_allocate(capacity, sizeof *ids);
    *count = 0;
    for (const struct dirent *file; (file = readdir(folder));) {
        ids = memory_grow(ids, &capacity, *count + 1, sizeof *ids);
        *count += hash_parse(file->d_name, &ids[*count]);
    }
    closedir(folder);
    return ids;
}

bool state_add_job(const struct state *state, const char *folder, struct hash id,
                   struct error *error)
{
    if (!folder_lock_check(state->lock, error) || !close_to_others(folder, error)) {
        return false;
    }

    char *target = state_job_folder(state, id);
    bool ok = rename(folder, target) == 0 || errno == ENOTEMPTY || errno == EEXIST ||
              error_set_errno(error, "making %s", target);
    free(target);
    return ok && flush_to_disk(state->jobs, error);
}

bool state_remove_job(const struct state *state, struct hash id, struct error *error)
{
    char *folder = state_job_folder(state, id);
    char *removed = memory_format("%s/%s.removed", state->scratch, hash_format(id).digits);

    bool ok = folder_lock_check(state->lock, error) && file_remove_tree(removed, error) &&
              (rename(folder, removed) == 0 || errno == ENOENT ||
               error_set_errno(error, "removing %s", folder)) &&
              flush_to_disk(state->jobs, error) && file_remove_tree(removed, error);

    free(removed);
    free(folder);
    return ok;
}

bool queue_entry_read(const char *job_folder, struct queue_entry *out, struct error *error)
{
    char *path = memory_format("%s/" ENTRY_FILE, job_folder);
    json_t *object = json_read_file(path, ENTRY_LIMIT_BYTES, 0, error);

    int is_cancelled = 0;
    json_int_t submitted_ms = 0;
    const char *tag = "";
    const char *token = "";
    bool ok = object != NULL;
    if (ok && (json_unpack(object, "{si sb sI ss ss}", "priority", &out->priority, "cancelled",
                           &is_cancelled, "submitted_ms", &submitted_ms, "tag", &tag, "token",
                           &token) != 0 ||
               strlen(tag) > STATE_TAG_BYTES || !hash_parse(token, &out->token))) {
        ok = error_set(error, ERROR_SYSTEM, "%s is damaged", path);
    }
    if (ok) {
        out->is_cancelled = is_cancelled;
        out->submitted_ms = submitted_ms;
        snprintf(out->tag, sizeof out->tag, "%s", tag);
    }

    json_decref(object);
    free(path);
    return ok;
}

bool queue_entry_write(const char *job_folder, const struct queue_entry *entry, struct error *error)
{
    json_t *object = json_pack("{si sb sI ss ss}", "priority", entry->priority, "cancelled",
                               entry->is_cancelled, "submitted_ms", (json_int_t)entry->submitted_ms,
                               "tag", entry->tag, "token", hash_format(entry->token).digits);
    char *text = json_to_text(object);
    char *path = memory_format("%s/" ENTRY_FILE, job_folder);
    char *partial = memory_format("%s.partial", path);

    bool ok = file_replace(partial, text, strlen(text), error) && flush_to_disk(partial, error) &&
              (rename(partial, path) == 0 || error_set_errno(error, "writing %s", path)) &&
              flush_to_disk(job_folder, error);

    free(partial);
    free(path);
    free(text);
    json_decref(object);
    return ok;
}
