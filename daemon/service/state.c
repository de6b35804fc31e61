#include "daemon/service/state.h"

#include <dirent.h>
#include <errno.h>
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
#include "transport/zeromq/accounts.h"

#define ENTRY_FILE "queue.json"
#define MARK_FILE "sheaf.state"

enum {
    ENTRY_LIMIT_BYTES = 64 << 10,
    MARK_LIMIT_BYTES = 4096,
};

static bool read_version(const struct state *state, uint64_t *out, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read(state->mark, MARK_LIMIT_BYTES, &text, error);
    *out = strtoull(buffer_string(&text), NULL, 10);
    buffer_free(&text);
    return ok && version_check(state->mark, *out, STATE_FORMAT_VERSION, error);
}

static bool write_version(const struct state *state, int version, struct error *error)
{
    char *text = memory_format("%d\n", version);
    bool ok = file_replace(state->mark, text, strlen(text), error) &&
              file_flush(state->mark, error) && file_flush(state->folder, error);
    free(text);
    return ok;
}

static bool raise_version(const struct state *state, struct error *error)
{
    uint64_t version = 0;
    return read_version(state, &version, error) &&
           (version == STATE_FORMAT_VERSION || write_version(state, STATE_FORMAT_VERSION, error));
}

static bool claim_names(const struct state *state, struct error *error)
{
    uint64_t version = 0;
    if (file_exists(state->mark)) {
        return read_version(state, &version, error);
    }

    /* The daemon deletes what lies in two of its folders, so it must not adopt someone else's. */
    if (file_exists(state->jobs) || file_exists(state->uploads) || file_exists(state->scratch)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is not a state folder, yet holds jobs, uploads or scratch; "
                         "choose another --state",
                         state->folder);
    }
    return write_version(state, STATE_FIRST_VERSION, error);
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

bool state_make_part(const char *state_folder, const char *part, struct error *error)
{
    struct stat status;
    return make_own_folder(state_folder, &status, error) && make_private_folder(part, error) &&
           file_flush(state_folder, error);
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
        .user = memory_copy_string(account_name(geteuid()).text),
        .folder = memory_copy_string(folder),
        .mark = memory_format("%s/" MARK_FILE, folder),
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
    if (!state->lock || !claim_names(state, error) || !close_to_others(folder, error)) {
        return false;
    }
    if (status.st_mode & (S_IRWXG | S_IRWXO)) {
        log_write(LOG_LEVEL_INFO, "closed %s to other users", folder);
    }

    return file_remove_tree(state->scratch, error) && make_private_folder(state->scratch, error) &&
           make_private_folder(state->uploads, error) && make_private_folder(state->jobs, error) &&
           close_jobs_to_others(state, error) && file_flush(folder, error);
}

void state_close(struct state *state)
{
    folder_lock_release(state->lock);
    free(state->user);
    free(state->folder);
    free(state->mark);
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
    return ok && file_flush(state->jobs, error);
}

bool state_remove_job(const struct state *state, struct hash id, struct error *error)
{
    char *folder = state_job_folder(state, id);
    char *removed = memory_format("%s/%s.removed", state->scratch, hash_format(id).digits);

    bool ok = folder_lock_check(state->lock, error) && file_remove_tree(removed, error) &&
              (rename(folder, removed) == 0 || errno == ENOENT ||
               error_set_errno(error, "removing %s", folder)) &&
              file_flush(state->jobs, error) && file_remove_tree(removed, error);

    free(removed);
    free(folder);
    return ok;
}

static bool unpack_entry(const struct state *state, json_t *object, struct queue_entry *out)
{
    int is_cancelled = 0;
    json_int_t submitted_ms = 0;
    const char *tag = "";
    const char *token = "";
    if (json_unpack(object, "{si sb sI ss ss}", "priority", &out->priority, "cancelled",
                    &is_cancelled, "submitted_ms", &submitted_ms, "tag", &tag, "token",
                    &token) != 0) {
        return false;
    }

    const char *owner = state->user;
    const char *worker_tags = "";
    struct error ignored;
    out->shared_priority = out->priority;
    if (json_unpack(object, "{s?s s?i s?s}", "owner", &owner, "shared_priority",
                    &out->shared_priority, "worker_tags", &worker_tags) != 0 ||
        owner[0] == '\0' || strlen(owner) > OWNER_NAME_BYTES || strlen(tag) > STATE_TAG_BYTES ||
        !hash_parse(token, &out->token) ||
        !worker_tags_add(&out->worker_tags, worker_tags, &ignored)) {
        return false;
    }

    out->is_cancelled = is_cancelled;
    out->submitted_ms = submitted_ms;
    snprintf(out->tag, sizeof out->tag, "%s", tag);
    snprintf(out->owner, sizeof out->owner, "%s", owner);
    return true;
}

bool queue_entry_read(const struct state *state, const char *job_folder, struct queue_entry *out,
                      struct error *error)
{
    *out = (struct queue_entry){0};
    snprintf(out->owner, sizeof out->owner, "%s", state->user);

    char *path = memory_format("%s/" ENTRY_FILE, job_folder);
    json_t *object = json_read_file(path, ENTRY_LIMIT_BYTES, 0, error);
    bool ok = object && (unpack_entry(state, object, out) ||
                         error_set(error, ERROR_SYSTEM, "%s is damaged", path));
    json_decref(object);
    free(path);
    return ok;
}

bool queue_entry_write(const struct state *state, const char *job_folder,
                       const struct queue_entry *entry, struct error *error)
{
    const char *owner = strcmp(entry->owner, state->user) != 0 ? entry->owner : NULL;
    const char *worker_tags = entry->worker_tags.text[0] ? entry->worker_tags.text : NULL;
    if ((owner || worker_tags) && !raise_version(state, error)) {
        return false;
    }

    json_t *object =
        json_pack("{ss* si si ss* sb sI ss ss}", "owner", owner, "priority", entry->priority,
                  "shared_priority", entry->shared_priority, "worker_tags", worker_tags,
                  "cancelled", entry->is_cancelled, "submitted_ms", (json_int_t)entry->submitted_ms,
                  "tag", entry->tag, "token", hash_format(entry->token).digits);
    char *text = json_to_text(object);
    char *path = memory_format("%s/" ENTRY_FILE, job_folder);
    char *partial = memory_format("%s.partial", path);

    bool ok = file_replace(partial, text, strlen(text), error) && file_flush(partial, error) &&
              (rename(partial, path) == 0 || error_set_errno(error, "writing %s", path)) &&
              file_flush(job_folder, error);

    free(partial);
    free(path);
    free(text);
    json_decref(object);
    return ok;
}
