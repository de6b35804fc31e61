/* The cache's layout, under its root:
 *
 *   models--ORG--NAME/refs/REVISION           a commit
 *   models--ORG--NAME/blobs/ETAG              a file's contents
 *   models--ORG--NAME/snapshots/COMMIT/FILE   a relative link to a blob
 *   models--ORG--NAME/.no_exist/COMMIT/FILE   the commit has no such file
 *   models--ORG--NAME/.unproven/COMMIT/       Sheaf's own notes of bare 404s
 *   models--ORG--NAME/.listings/COMMIT        Sheaf's own copy of the list of files
 *   .locks/models--ORG--NAME/ETAG.lock        held while a blob downloads
 *
 * A data set has "datasets" in place of "models".
 */
#include "model/files/hub.h"

#include <assert.h>
#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "model/files/absence.h"
#include "model/files/blob.h"
#include "model/files/environment.h"
#include "model/files/etag.h"
#include "model/files/hub_client.h"
#include "model/files/listing.h"
#include "model/files/partial.h"

enum {
    COMMIT_DIGITS = 40,
    QUICK_CHECK_BYTES = 64 << 20,
    LISTED_DEPTH = 4,
};

struct hub_repo {
    struct hub_name name;
    char *storage; /* ROOT/models--ORG--NAME */
    struct blob_store blobs;
    char *commit;
    char *snapshot;
    char *stale_ref; /* the path of one that still has an older commit, or NULL */
    bool is_pinned;
    bool is_refreshing;
    bool is_dataset;

    struct hub_client *client;
    json_t *checked_files; /* an object: its keys are not hashed or asked for again */
    bool has_damaged_file; /* that could not be replaced */
};

static bool is_commit(const char *text)
{
    return strlen(text) == COMMIT_DIGITS && strspn(text, "0123456789abcdef") == COMMIT_DIGITS;
}

static char *read_cached_commit(const char *ref_path)
{
    char *text = file_read_text(ref_path, COMMIT_DIGITS);
    if (is_commit(text)) {
        return text;
    }

    free(text);
    return NULL;
}

/* A repository of GGUF files may have no config.json, and a mirror's 404 may name no commit. */
static bool describe_revision(struct hub_repo *repo, const char *revision, enum hub_effort effort,
                              struct hub_file *out, struct error *error)
{
    if (repo->name.tag == NULL && !repo->is_dataset) {
        return hub_client_describe(repo->client, revision, "config.json", effort, out, error);
    }

    json_t *listing = hub_client_list(repo->client, revision, effort, error);
    const char *commit = json_string_value(json_object_get(listing, "sha"));
    *out = (struct hub_file){.exists = listing != NULL};
    snprintf(out->commit, sizeof out->commit, "%s", commit != NULL ? commit : "");
    json_decref(listing);
    return out->exists;
}

static bool refresh_commit(struct hub_repo *repo, const char *revision, const char *ref_path,
                           struct error *error)
{
    struct hub_file file;
    enum hub_effort effort = repo->commit != NULL ? HUB_EFFORT_IF_REACHABLE : HUB_EFFORT_FULL;
    if (!describe_revision(repo, revision, effort, &file, error)) {
        if (error->code != ERROR_SYSTEM) {
            return false;
        }
        return repo->commit != NULL ||
               error_prefix(error, repo->is_dataset ? "the data set is not cached"
                                                    : "no such folder or cached model");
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
    return repo->stale_ref != NULL || file_write_text(ref_path, repo->commit, error);
}

bool hub_move_branch(const struct hub_repo *repo, struct error *error)
{
    return repo->stale_ref == NULL || file_write_text(repo->stale_ref, repo->commit, error);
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

static struct hub_repo *create_repo(const char *text, const struct hub_options *options)
{
    struct hub_name name = hub_name_parse(text);
    const char *repo_id = name.repo_id;
    const char *slash = strchrnul(repo_id, '/');
    const char *kind = options->is_dataset ? "datasets" : "models";
    char *key = *slash == '\0' ? memory_format("%s--%s", kind, repo_id)
                               : memory_format("%s--%.*s--%s", kind, (int)(slash - repo_id),
                                               repo_id, slash + 1);
    char *root = environment_hub_cache();

    struct hub_repo *repo = memory_allocate(1, sizeof *repo);
    repo->name = name;
    repo->storage = memory_format("%s/%s", root, key);
    repo->blobs.folder = memory_format("%s/blobs", repo->storage);
    repo->blobs.lock_folder = memory_format("%s/.locks/%s", root, key);
    repo->is_pinned = options->commit != NULL;
    repo->is_refreshing = options->refresh;
    repo->is_dataset = options->is_dataset;
    repo->checked_files = json_object();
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

    if (options->commit != NULL && !is_commit(options->commit)) {
        error_set(error, ERROR_BAD_INPUT, "\"%s\" is not a commit", options->commit);
        return NULL;
    }

    struct hub_repo *repo = create_repo(name, options);
    const char *named = repo->name.revision != NULL ? repo->name.revision : "main";
    const char *revision = options->commit != NULL ? options->commit : named;
    if (!find_commit(repo, revision, options->refresh || options->is_dataset, error)) {
        hub_close(repo);
        return NULL;
    }
    repo->snapshot = memory_format("%s/snapshots/%s", repo->storage, repo->commit);
    if (options->refresh) {
        partial_sweep(repo->blobs.folder);
    }
    return repo;
}

void hub_close(struct hub_repo *repo)
{
    if (repo == NULL) {
        return;
    }

    hub_client_destroy(repo->client);
    json_decref(repo->checked_files);
    hub_name_free(&repo->name);
    free(repo->storage);
    free(repo->blobs.folder);
    free(repo->blobs.lock_folder);
    free(repo->commit);
    free(repo->snapshot);
    free(repo->stale_ref);
    free(repo);
}

const char *hub_commit(const struct hub_repo *repo)
{
    return repo->commit;
}

const char *hub_tag(const struct hub_repo *repo)
{
    return repo->name.tag;
}

/* Those that can be fetched. A data set's are all listed, lest rows be left out without a word. */
static json_t *read_paths(const struct hub_repo *repo, const json_t *listing)
{
    const json_t *entries = json_object_get(listing, "siblings");
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *path = json_object_get(json_array_get(entries, i), "rfilename");
        if (json_is_string(path) &&
            (repo->is_dataset || hub_is_file_name(json_string_value(path)))) {
            json_array_append(paths, path);
        }
    }
    return paths;
}

/* A copy that cannot be written is left out, since a shared cache may be read-only. */
static json_t *find_listing(struct hub_repo *repo, enum hub_effort effort, struct error *error)
{
    struct error ignored;
    char *path = memory_format("%s/.listings/%s", repo->storage, repo->commit);
    json_t *listing =
        repo->is_refreshing ? NULL : json_read_file(path, HUB_LISTING_LIMIT_BYTES, 0, &ignored);
    if (listing == NULL) {
        listing = hub_client_list(repo->client, repo->commit, effort, error);
        char *text = listing != NULL ? json_to_text(listing) : NULL;
        if (text != NULL) {
            file_write_text(path, text, &ignored);
        }
        free(text);
    }

    free(path);
    return listing;
}

json_t *hub_list(struct hub_repo *repo, bool required, struct error *error)
{
    json_t *cached = listing_of_folder(repo->snapshot, LISTED_DEPTH);
    bool has_cached = !repo->is_dataset && json_array_size(cached) > 0;
    enum hub_effort effort = has_cached ? HUB_EFFORT_IF_REACHABLE : HUB_EFFORT_FULL;
    json_t *listing = find_listing(repo, required ? effort : HUB_EFFORT_ONCE, error);
    if (listing == NULL && has_cached) {
        return cached;
    }

    json_t *paths = listing != NULL ? read_paths(repo, listing) : NULL;
    json_decref(listing);
    json_decref(cached);
    return paths;
}

const char *hub_folder(const struct hub_repo *repo)
{
    return repo->snapshot;
}

static bool link_blob(const char *path, const char *name, const char *etag, struct error *error)
{
    struct buffer target = {0};
    for (const char *slash = strchr(name, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        buffer_append_string(&target, "../");
    }
    buffer_append_format(&target, "../../blobs/%s", etag);

    /* Another process may have made the same link. Any other is out of date. */
    char present[PATH_MAX] = "";
    if (readlink(path, present, sizeof present - 1) > 0 && strcmp(present, target.data) != 0) {
        unlink(path);
    }
    bool ok =
        file_make_parent(path, error) && (symlink(target.data, path) == 0 || errno == EEXIST ||
                                          error_set_errno(error, "linking %s", path));
    buffer_free(&target);
    return ok;
}

static bool download(struct hub_repo *repo, const char *name, const char *path,
                     struct hub_file *file, struct error *error)
{
    if (!hub_is_word(file->etag)) {
        return error_set(error, ERROR_SYSTEM, "the hub gave no valid ETag for %s", name);
    }

    snprintf(file->commit, sizeof file->commit, "%s", repo->commit);
    return blob_fetch(&repo->blobs, repo->client, name, file, error) &&
           link_blob(path, name, file->etag, error);
}

static bool fetch_uncached(struct hub_repo *repo, const char *name, const char *path, bool required,
                           struct error *error)
{
    enum absence absence = absence_recall(repo->storage, repo->commit, name);
    bool is_reported = absence == ABSENCE_REPORTED;
    if (absence == ABSENCE_PROVEN || (is_reported && repo->is_pinned && !required)) {
        return true;
    }

    enum hub_effort effort = required ? HUB_EFFORT_FULL : HUB_EFFORT_IF_REACHABLE;
    if (is_reported && !repo->is_refreshing) {
        effort = HUB_EFFORT_ONCE;
    }
    struct hub_file file;
    if (!hub_client_describe(repo->client, repo->commit, name, effort, &file, error)) {
        return is_reported || error_prefix(error, "%s is not cached", name);
    }

    if (file.exists) {
        absence_record(repo->storage, repo->commit, name, ABSENCE_UNKNOWN);
        return download(repo, name, path, &file, error);
    }
    if (!required) {
        bool is_proven = strcmp(file.commit, repo->commit) == 0;
        absence_record(repo->storage, repo->commit, name,
                       is_proven ? ABSENCE_PROVEN : ABSENCE_REPORTED);
    }
    return true;
}

/* Whether the path links to a blob, of at most `limit_bytes`, that lacks the hash in its name. */
static bool is_damaged(const char *path, uint64_t limit_bytes)
{
    char target[PATH_MAX] = "";
    struct stat status;
    if (readlink(path, target, sizeof target - 1) < 0 || strstr(target, "../blobs/") == NULL ||
        stat(path, &status) != 0 || (uint64_t)status.st_size > limit_bytes) {
        return false;
    }

    /* Whoever reads the file will report that it cannot be read. */
    struct error ignored;
    bool is_match = false;
    return etag_compare_file(strrchr(target, '/') + 1, path, &is_match, &ignored) && !is_match;
}

static bool replace_damaged(struct hub_repo *repo, const char *name, const char *path,
                            struct error *error)
{
    struct hub_file file;
    bool ok =
        hub_client_describe(repo->client, repo->commit, name, HUB_EFFORT_FULL, &file, error) &&
        (file.exists || error_set(error, ERROR_SYSTEM, "the hub answered HTTP 404")) &&
        download(repo, name, path, &file, error);
    if (!ok) {
        repo->has_damaged_file = true;
        return error_prefix(error, "%s differs from the hub's file, and cannot be fetched again",
                            path);
    }

    log_write(LOG_LEVEL_WARNING, "%s differed from the hub's file, and was fetched again", path);
    return true;
}

static bool fetch(struct hub_repo *repo, const char *file, bool required, struct error *error)
{
    if (!(repo->is_dataset ? hub_is_path(file) : hub_is_file_name(file))) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" is not a plain file name", file);
    }
    if (json_object_get(repo->checked_files, file) != NULL) {
        return true;
    }

    char *path = memory_format("%s/%s", repo->snapshot, file);
    uint64_t check_bytes = repo->is_refreshing ? UINT64_MAX : QUICK_CHECK_BYTES;

    bool ok = true;
    if (!file_exists(path)) {
        ok = fetch_uncached(repo, file, path, required, error);
    } else if (!repo->is_pinned && is_damaged(path, check_bytes)) {
        ok = replace_damaged(repo, file, path, error);
    }
    if (ok) {
        json_object_set_new(repo->checked_files, file, json_null());
    }

    free(path);
    return ok;
}

bool hub_repair(struct hub_repo *repo, const char *file, struct error *error)
{
    char *path = memory_format("%s/%s", repo->snapshot, file);
    bool is_repaired = is_damaged(path, UINT64_MAX) && replace_damaged(repo, file, path, error);
    free(path);
    return is_repaired;
}

/* As opposed to being out of reach, or refusing the repository. */
static bool has_hub_failed(const struct hub_repo *repo, const struct error *error)
{
    return repo->has_damaged_file ||
           (error->code == ERROR_SYSTEM && hub_client_has_answered(repo->client));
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
