#include "daemon/http/bearer_tokens.h"

#include <dirent.h>
#include <errno.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "daemon/service/state.h"

#define TOKEN_PREFIX "sheaf-"

enum {
    SECRET_BYTES = 32,
    HASH_DIGITS = 2 * SHA256_DIGEST_LENGTH,
    ID_DIGITS = 12,
    RECORD_LIMIT_BYTES = 4096,
};

static char *folder_in(const char *state_folder)
{
    return memory_format("%s/tokens", state_folder);
}

static void append_digits(struct buffer *out, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        buffer_append_format(out, "%02x", bytes[i]);
    }
}

/* A token is too long to guess, so its hash needs no salt, and looking it up reveals nothing. */
static char *path_of(const char *folder, const char *token)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)token, strlen(token), digest);

    struct buffer path = {0};
    buffer_append_format(&path, "%s/", folder);
    append_digits(&path, digest, sizeof digest);
    return buffer_take(&path);
}

static bool write_record(const char *path, const struct caller *holder, struct error *error)
{
    time_t now = time(NULL);
    struct tm parts;
    char created[sizeof "2026-01-31T09:30:00Z"];
    strftime(created, sizeof created, "%FT%TZ", gmtime_r(&now, &parts));

    json_t *record = json_pack("{ss sb ss}", "name", holder->name, "admin", holder->is_admin,
                               "created", created);
    struct atomic_file file;
    bool ok =
        atomic_file_open(&file, path, error) &&
        (json_dumpf(record, file.stream, 0) == 0 || error_set_errno(error, "writing %s", path)) &&
        atomic_file_commit(&file, error);

    atomic_file_close(&file);
    json_decref(record);
    return ok;
}

char *bearer_tokens_create(const char *state_folder, const struct caller *holder,
                           struct error *error)
{
    unsigned char secret[SECRET_BYTES];
    if (getentropy(secret, sizeof secret) != 0) {
        error_set_errno(error, "drawing a random number");
        return NULL;
    }

    struct buffer token = {0};
    buffer_append_string(&token, TOKEN_PREFIX);
    append_digits(&token, secret, sizeof secret);

    char *folder = folder_in(state_folder);
    char *path = path_of(folder, token.data);
    if (!state_make_part(state_folder, folder, error) || !write_record(path, holder, error) ||
        !file_flush(folder, error)) {
        buffer_free(&token);
    }
    free(path);
    free(folder);
    return token.data;
}

/* NULL if there is none, or it is damaged. */
static json_t *read_record(const char *path, struct caller *holder)
{
    struct error ignored;
    json_t *record = json_read_file(path, RECORD_LIMIT_BYTES, 0, &ignored);

    const char *name = NULL;
    const char *created = NULL;
    int is_admin = 0;
    if (json_unpack(record, "{ss sb ss}", "name", &name, "admin", &is_admin, "created", &created) !=
            0 ||
        name[0] == '\0' || strlen(name) > OWNER_NAME_BYTES) {
        json_decref(record);
        return NULL;
    }

    *holder = (struct caller){.is_admin = is_admin};
    snprintf(holder->name, sizeof holder->name, "%s", name);
    return record;
}

bool bearer_tokens_identify(const char *state_folder, const char *token, struct caller *out)
{
    char *folder = folder_in(state_folder);
    char *path = path_of(folder, token);
    json_t *record = read_record(path, out);

    bool is_known = record != NULL;
    json_decref(record);
    free(path);
    free(folder);
    return is_known;
}

static const char *text_of(const json_t *record, const char *key)
{
    return json_string_value(json_object_get(record, key));
}

static void insert_by_age(json_t *records, json_t *record)
{
    size_t position = json_array_size(records);
    while (position > 0 && strcmp(text_of(json_array_get(records, position - 1), "created"),
                                  text_of(record, "created")) > 0) {
        position--;
    }
    json_array_insert_new(records, position, record);
}

/* Each also has its "hash". */
static json_t *read_records(const char *state_folder, const char *folder, struct error *error)
{
    DIR *listing = opendir(folder);
    if (!listing && errno == ENOENT && file_is_folder(state_folder)) {
        return json_array();
    }
    if (!listing) {
        error_set_errno(error, "reading %s", folder);
        return NULL;
    }

    json_t *records = json_array();
    for (const struct dirent *file; (file = readdir(listing));) {
        struct caller holder;
        char *path = memory_format("%s/%s", folder, file->d_name);
        json_t *record = strlen(file->d_name) == HASH_DIGITS ? read_record(path, &holder) : NULL;
        if (record) {
            json_object_set_new(record, "id", json_stringn_nocheck(file->d_name, ID_DIGITS));
            json_object_set_new(record, "hash", json_string_nocheck(file->d_name));
            insert_by_age(records, record);
        }
        free(path);
    }
    closedir(listing);
    return records;
}

json_t *bearer_tokens_list(const char *state_folder, struct error *error)
{
    char *folder = folder_in(state_folder);
    json_t *records = read_records(state_folder, folder, error);
    free(folder);
    return records;
}

static bool remove_record(const char *folder, const json_t *record, struct error *error)
{
    char *path = memory_format("%s/%s", folder, text_of(record, "hash"));
    bool ok = file_remove_tree(path, error) && file_flush(folder, error);
    free(path);
    return ok;
}

json_t *bearer_tokens_revoke(const char *state_folder, const char *name_or_id, struct error *error)
{
    char *folder = folder_in(state_folder);
    json_t *records = read_records(state_folder, folder, error);
    json_t *revoked = json_array();

    bool ok = records != NULL;
    for (size_t i = 0; ok && i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (strcmp(text_of(record, "name"), name_or_id) == 0 ||
            strcmp(text_of(record, "id"), name_or_id) == 0) {
            ok = remove_record(folder, record, error);
            json_array_append(revoked, record);
        }
    }
    if (ok && json_array_size(revoked) == 0) {
        ok = error_set(error, ERROR_BAD_INPUT,
                       "no token has the name or the id \"%s\"; --list shows them", name_or_id);
    }

    json_decref(records);
    free(folder);
    if (!ok) {
        json_decref(revoked);
        return NULL;
    }
    return revoked;
}
