/* The cache's layout, under its root:
 *
 *   models--ORG--NAME/refs/REVISION           a commit
 *   models--ORG--NAME/blobs/ETAG              a file's contents
 *   models--ORG--NAME/snapshots/COMMIT/FILE   a relative link to a blob
 *   models--ORG--NAME/.no_exist/COMMIT/FILE   empty: the commit has no such file
 *   .locks/models--ORG--NAME/ETAG.lock        held while a blob downloads
 */
#include "model/files/hub.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "model/files/environment.h"
#include "model/files/hub_client.h"
#include "model/files/sha256.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.+"

enum {
    COMMIT_DIGITS = 40
};

struct hub_repo {
    char *storage; /* ROOT/models--ORG--NAME */
    char *locks;
    char *commit;
    char *snapshot;
    char *stale_ref; /* the path of one that still has an older commit, or NULL */
    bool is_pinned;

    struct hub_client *client;
    struct error failure; /* once the hub has failed, it is not waited for again */
};

/* How many words stand between slashes in the first `length` bytes; 0 unless all are plain. */
static size_t count_path_words(const char *text, size_t length)
{
    size_t words = 0;
    for (size_t start = 0; start <= length; words++) {
        size_t end = start + strspn(text + start, WORD_CHARACTERS);
        if (end == start || text[start] == '.' || (end < length && text[end] != '/')) {
            return 0;
        }
        start = end + 1;
    }
    return words;
}

bool hub_is_file_name(const char *text)
{
    return count_path_words(text, strlen(text)) > 0;
}

bool hub_is_name(const char *text)
{
    size_t length = strcspn(text, "@");
    size_t words = count_path_words(text, length);
    bool has_revision = text[length] == '@';
    return (words == 1 || words == 2) && (!has_revision || hub_is_file_name(text + length + 1));
}

static bool is_commit(const char *text)
{
    return strlen(text) == COMMIT_DIGITS && strspn(text, "0123456789abcdef") == COMMIT_DIGITS;
}

static bool make_parent(const char *path, struct error *error)
{
    char *parent = memory_copy(path, (size_t)(strrchr(path, '/') - path));
    bool ok = file_make_folders(parent, error);
    free(parent);
    return ok;
}

static bool write_text(const char *path, const char *text, struct error *error)
{
    return make_parent(path, error) && file_replace(path, text, strlen(text), error);
}

static bool describe(struct hub_repo *repo, const char *revision, const char *name,
                     struct hub_file *out, struct error *error)
{
    if (repo->failure.code == ERROR_NONE &&
        hub_client_describe(repo->client, revision, name, out, &repo->failure)) {
        return true;
    }

    *error = repo->failure;
    return false;
}

static char *read_cached_commit(const char *ref_path)
{
    struct buffer text = {0};
    struct error ignored;
    if (file_read(ref_path, COMMIT_DIGITS, &text, &ignored) && is_commit(buffer_string(&text))) {
        return buffer_take(&text);
    }

    buffer_free(&text);
    return NULL;
}

static bool refresh_commit(struct hub_repo *repo, const char *revision, const char *ref_path,
                           struct error *error)
{
    struct hub_file file;
    if (!describe(repo, revision, "config.json", &file, error)) {
        if (error->code != ERROR_SYSTEM) {
            return false;
        }
        return repo->commit != NULL || error_prefix(error, "no such folder or cached model");
    }

    if (!is_commit(file.commit)) {
        return file.exists ? error_set(error, ERROR_SYSTEM, "the hub gave no valid commit")
                           : error_set(error, ERROR_BAD_INPUT,
                                       "no such folder, and no such model or revision on the hub");
    }
    if (repo->commit != NULL && strcmp(repo->commit, file.commit) == 0) {
        return true;
    }

    repo->stale_ref = repo->commit != NULL ? memory_copy_string(ref_path) : NULL;
    free(repo->commit);
    repo->commit = memory_copy_string(file.commit);
    return repo->stale_ref != NULL || write_text(ref_path, repo->commit, error);
}

bool hub_move_branch(const struct hub_repo *repo, struct error *error)
{
    return repo->stale_ref == NULL || write_text(repo->stale_ref, repo->commit, error);
}

static bool find_commit(struct hub_repo *repo, const char *revision, bool refresh,
                        struct error *error)
{
    if (is_commit(revision)) {
        repo->commit = memory_copy_string(revision);
        return true;
    }

    char *ref_path = memory_format("%s/refs/%s", repo->storage, revision);
    repo->commit = read_cached_commit(ref_path);
    bool ok = (repo->commit != NULL && !refresh) || refresh_commit(repo, revision, ref_path, error);
    free(ref_path);
    return ok;
}

static struct hub_repo *create_repo(const char *repo_id, const struct hub_options *options)
{
    const char *slash = strchrnul(repo_id, '/');
    char *key = *slash == '\0'
                    ? memory_format("models--%s", repo_id)
                    : memory_format("models--%.*s--%s", (int)(slash - repo_id), repo_id, slash + 1);
    char *root = environment_hub_cache();

    struct hub_repo *repo = memory_allocate(1, sizeof *repo);
    repo->storage = memory_format("%s/%s", root, key);
    repo->locks = memory_format("%s/.locks/%s", root, key);
    repo->is_pinned = options->commit != NULL;
    repo->client = hub_client_create(repo_id, options);

    free(root);
    free(key);
    return repo;
}

struct hub_repo *hub_open(const char *name, const struct hub_options *options, struct error *error)
{
    static const struct hub_options defaults = {0};
    options = options != NULL ? options : &defaults;
    assert(hub_is_name(name));

    const char *at = strchrnul(name, '@');
    const char *revision = *at == '@' ? at + 1 : "main";
    if (options->commit != NULL) {
        if (!is_commit(options->commit)) {
            error_set(error, ERROR_BAD_INPUT, "\"%s\" is not a commit", options->commit);
            return NULL;
        }
        revision = options->commit;
    }

    char *repo_id = memory_copy(name, (size_t)(at - name));
    struct hub_repo *repo = create_repo(repo_id, options);
    free(repo_id);

    if (!find_commit(repo, revision, options->refresh, error)) {
        hub_close(repo);
        return NULL;
    }
    repo->snapshot = memory_format("%s/snapshots/%s", repo->storage, repo->commit);
    return repo;
}

void hub_close(struct hub_repo *repo)
{
    if (repo == NULL) {
        return;
    }

    hub_client_destroy(repo->client);
    free(repo->storage);
    free(repo->locks);
    free(repo->commit);
    free(repo->snapshot);
    free(repo->stale_ref);
    free(repo);
}

const char *hub_commit(const struct hub_repo *repo)
{
    return repo->commit;
}

const char *hub_folder(const struct hub_repo *repo)
{
    return repo->snapshot;
}

/* Waits for the blob's lock. Returns the descriptor whose closing releases it, or -1. */
static int lock_blob(const struct hub_repo *repo, const char *etag, struct error *error)
{
    if (!file_make_folders(repo->locks, error)) {
        return -1;
    }

    char *path = memory_format("%s/%s.lock", repo->locks, etag);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    if (lock < 0) {
        error_set_errno(error, "opening %s", path);
    } else if (flock(lock, LOCK_EX) != 0) {
        error_set_errno(error, "locking %s (HF_HUB_CACHE must allow flock to download)", path);
        close(lock);
        lock = -1;
    }

    free(path);
    return lock;
}

/* A crash can leave a partial file with holes in it, which its size does not show. */
static bool check_download(const char *name, const struct hub_file *file, const char *path,
                           struct error *error)
{
    bool is_sound = true;
    if (file->is_etag_sha256 && !sha256_compare_file(path, file->etag, &is_sound, error)) {
        return false;
    }
    if (!is_sound) {
        unlink(path);
        return error_set(
            error, ERROR_SYSTEM,
            "downloading %s: its SHA-256 is not the hub's, so it was deleted; try again", name);
    }
    return true;
}

static bool download_blob(struct hub_repo *repo, const char *name, const struct hub_file *file,
                          struct error *error)
{
    int lock = lock_blob(repo, file->etag, error);
    if (lock < 0) {
        return false;
    }

    char *blob = memory_format("%s/blobs/%s", repo->storage, file->etag);
    char *partial = memory_format("%s.incomplete", blob);

    bool ok = true;
    if (!file_exists(blob)) {
        ok = make_parent(blob, error) &&
             hub_client_download(repo->client, name, file, partial, error) &&
             check_download(name, file, partial, error) &&
             (rename(partial, blob) == 0 || error_set_errno(error, "renaming %s", partial));
    }

    free(partial);
    free(blob);
    close(lock);
    return ok;
}

static bool link_blob(const char *path, const char *name, const char *etag, struct error *error)
{
    struct buffer target = {0};
    for (size_t depth = count_path_words(name, strlen(name)); depth > 0; depth--) {
        buffer_append_string(&target, "../");
    }
    buffer_append_format(&target, "../blobs/%s", etag);

    /* Another process may have made the same link. */
    bool ok = make_parent(path, error) && (symlink(target.data, path) == 0 || errno == EEXIST ||
                                           error_set_errno(error, "linking %s", path));
    buffer_free(&target);
    return ok;
}

static bool fetch_uncached(struct hub_repo *repo, const char *name, const char *path,
                           const char *absence_path, struct error *error)
{
    struct hub_file file;
    if (!describe(repo, repo->commit, name, &file, error)) {
        return error_prefix(error, "%s is not cached", name);
    }

    if (!file.exists) {
        /* The note only saves a request, and a shared cache may be read-only. */
        struct error ignored;
        if (absence_path != NULL) {
            write_text(absence_path, "", &ignored);
        }
        return true;
    }

    if (count_path_words(file.etag, strlen(file.etag)) != 1) {
        return error_set(error, ERROR_SYSTEM, "the hub gave no valid ETag for %s", name);
    }
    snprintf(file.commit, sizeof file.commit, "%s", repo->commit);
    return download_blob(repo, name, &file, error) && link_blob(path, name, file.etag, error);
}

static bool fetch(struct hub_repo *repo, const char *file, bool required, struct error *error)
{
    assert(hub_is_file_name(file));
    char *path = memory_format("%s/%s", repo->snapshot, file);
    char *absence_path = memory_format("%s/.no_exist/%s/%s", repo->storage, repo->commit, file);

    /* A required file is asked for again, so that a mirror's passing fault is not kept for good. */
    bool ok = file_exists(path) || file_exists(absence_path) ||
              fetch_uncached(repo, file, path, required ? NULL : absence_path, error);
    free(absence_path);
    free(path);
    return ok;
}

/* As opposed to being out of reach, or refusing the repository. */
static bool has_hub_failed(const struct hub_repo *repo, const struct error *error)
{
    return error->code == ERROR_SYSTEM && hub_client_has_answered(repo->client);
}

bool hub_probe(struct hub_repo *repo, const char *file, struct error *error)
{
    return fetch(repo, file, false, error) || !has_hub_failed(repo, error);
}

bool hub_fetch(struct hub_repo *repo, const char *file, bool required, struct error *error)
{
    if (fetch(repo, file, required, error)) {
        return true;
    }
    if (required || has_hub_failed(repo, error)) {
        return false;
    }

    /* A job that pins the commit has had this warning, and checks the fingerprint. */
    if (!repo->is_pinned) {
        log_write(LOG_LEVEL_WARNING,
                  "%s; going on as if the model had none, which `sheaf pull` would settle",
                  error->message);
    }
    return true;
}
