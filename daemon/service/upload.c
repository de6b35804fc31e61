#include "daemon/service/upload.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/row.h"

enum {
    JOB_JSON_LIMIT_MIB = 16,
    JOB_JSON_LIMIT_BYTES = JOB_JSON_LIMIT_MIB << 20,
};

static bool is_text_within(const char *text, size_t limit_bytes)
{
    return text && strlen(text) <= limit_bytes && utf8_is_valid(text, strlen(text));
}

static bool check_job_size(const char *job_json, struct error *error)
{
    size_t size = strlen(job_json);
    return size <= JOB_JSON_LIMIT_BYTES ||
           error_set(error, ERROR_BAD_INPUT,
                     "the job's keys and settings are %zu bytes as JSON, over the limit of %d MiB "
                     "for a submitted job; split its sweep among several jobs",
                     size, JOB_JSON_LIMIT_MIB);
}

bool upload_name(const struct caller *caller, const Sheaf__Submission *submission, struct hash *out,
                 struct error *error)
{
    struct hash token;
    struct hash rows;
    if (!submission || !is_text_within(submission->job_json, SIZE_MAX) ||
        !is_text_within(submission->prompt_file, PATH_MAX) ||
        (submission->working_folder && !is_text_within(submission->working_folder, PATH_MAX)) ||
        !submission->token || !hash_parse(submission->token, &token) || !submission->rows_hash ||
        !hash_parse(submission->rows_hash, &rows)) {
        return error_set(error, ERROR_BAD_INPUT, "the submission is malformed");
    }
    const char *column_types = submission->column_types_json;
    if (column_types && !is_text_within(column_types, PROMPT_ROW_LIMIT_BYTES)) {
        return error_set(error, ERROR_BAD_INPUT, "the submission's column types are malformed");
    }
    if (!check_job_size(submission->job_json, error)) {
        return false;
    }
    if (!is_text_within(submission->tag, STATE_TAG_BYTES)) {
        return error_set(error, ERROR_BAD_INPUT, "a tag is at most %d bytes of UTF-8",
                         STATE_TAG_BYTES);
    }

    *out = hash_chain_number(rows, submission->rows_bytes);
    *out = hash_chain(*out, submission->job_json, strlen(submission->job_json));
    *out = hash_chain(*out, submission->tag, strlen(submission->tag));
    if (submission->updated_job_id) {
        *out = hash_chain(*out, submission->updated_job_id, strlen(submission->updated_job_id));
    }
    *out = caller_own_hash(caller, *out);
    return true;
}

char *upload_path(const struct state *state, struct hash name)
{
    return memory_format("%s/%s", state->uploads, hash_format(name).digits);
}

uint64_t upload_size(const struct state *state, struct hash name)
{
    char *path = upload_path(state, name);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    free(path);
    return exists ? (uint64_t)status.st_size : 0;
}

bool upload_append(const struct state *state, struct hash name, const Sheaf__Request *request,
                   struct error *error)
{
    uint64_t total = request->submission->rows_bytes;
    ProtobufCBinaryData bytes = request->bytes;
    if (request->offset > total || bytes.len > total - request->offset) {
        return error_set(error, ERROR_BAD_INPUT, "the upload is longer than it was said to be");
    }
    if (bytes.len == 0 || request->offset != upload_size(state, name)) {
        return true;
    }

    /* Running jobs need the disk more than an upload that cannot fit. */
    if (!file_check_room(state->uploads, total - request->offset, error)) {
        return error_prefix(error, "the rows do not fit on the daemon's disk");
    }

    char *path = upload_path(state, name);
    FILE *file = fopen(path, "abe");
    bool is_written = file && fwrite(bytes.data, 1, bytes.len, file) == bytes.len;
    bool ok =
        (file && fclose(file) == 0 && is_written) || error_set_errno(error, "writing %s", path);
    free(path);
    return ok;
}

void upload_remove_abandoned(const struct state *state, uint64_t age_seconds)
{
    DIR *folder = opendir(state->uploads);
    if (!folder) {
        return;
    }

    for (const struct dirent *file; (file = readdir(folder));) {
        struct hash name;
        struct stat status;
        if (hash_parse(file->d_name, &name) &&
            fstatat(dirfd(folder), file->d_name, &status, 0) == 0 &&
            time(NULL) - status.st_mtime > (time_t)age_seconds &&
            unlinkat(dirfd(folder), file->d_name, 0) == 0) {
            log_write(LOG_LEVEL_INFO, "removed the abandoned upload %s", file->d_name);
        }
    }
    closedir(folder);
}
