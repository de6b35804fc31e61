#include "job/plugin/sealed_plugin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <openssl/sha.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "decoding/plugin/description.h"
#include "job/plugin/declaration.h"

enum {
    FILE_LIMIT_BYTES = 256 << 20
};

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Not base/hash.h, since this one must resist an attacker. */
static char *format_sha256(const struct buffer *bytes)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)bytes->data, bytes->size, digest);

    struct buffer text = {0};
    for (size_t i = 0; i < sizeof digest; i++) {
        buffer_append_format(&text, "%02x", digest[i]);
    }
    return buffer_take(&text);
}

static Sheaf__SealedPlugin *read_entry(const char *path, const char *name, struct buffer *bytes,
                                       struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, ERROR_BAD_INPUT, "it is not a plain file");
        return NULL;
    }

    struct sheaf_rule declared;
    if (!file_read(path, FILE_LIMIT_BYTES, bytes, error) ||
        !declaration_read(bytes, &declared, error)) {
        return NULL;
    }

    json_t *description = description_write(&declared);
    Sheaf__SealedPlugin *entry = memory_allocate(1, sizeof *entry);
    sheaf__sealed_plugin__init(entry);
    entry->name = memory_copy_string(name);
    entry->sha256 = format_sha256(bytes);
    entry->description_json = json_to_text(description);
    json_decref(description);
    return entry;
}

Sheaf__SealedPlugin *sealed_plugin_read(const char *path, struct error *error)
{
    struct buffer bytes = {0};
    Sheaf__SealedPlugin *entry = read_entry(path, last_part(path), &bytes, error);
    buffer_free(&bytes);
    if (!entry) {
        error_prefix(error, "the plug-in %s", path);
    }
    return entry;
}

/* The path of the file, to free(). */
static char *locate(const char *place, const char *name, struct error *error)
{
    if (!place) {
        error_set(error, ERROR_BAD_INPUT,
                  "a daemon or a worker loads plug-ins only from its --plugin-dir, and has none");
        return NULL;
    }
    if (!file_is_folder(place)) {
        return memory_copy_string(place);
    }

    char *given = memory_format("%s/%s", place, name);
    char *path = realpath(given, NULL);
    char *folder = realpath(place, NULL);
    size_t length = folder && strcmp(folder, "/") != 0 ? strlen(folder) : 0;
    bool is_inside = path && folder && strncmp(path, folder, length) == 0 && path[length] == '/';
    free(folder);
    free(given);

    if (!is_inside) {
        error_set(error, ERROR_BAD_INPUT,
                  "--plugin-dir has no file of that name, or only a link that leads out of it");
        free(path);
        return NULL;
    }
    return path;
}

static Sheaf__SealedPlugin *find_entry(const char *place, const char *name, const char *sha256,
                                       struct buffer *bytes, struct error *error)
{
    char *path = locate(place, name, error);
    Sheaf__SealedPlugin *entry = path ? read_entry(path, name, bytes, error) : NULL;
    free(path);

    if (entry && strcmp(entry->sha256, sha256) != 0) {
        error_set(error, ERROR_BAD_INPUT,
                  "the file here is not the job's: its SHA-256 is %s, and the job's is %s",
                  entry->sha256, sha256);
        sheaf__sealed_plugin__free_unpacked(entry, NULL);
        return NULL;
    }
    return entry;
}

Sheaf__SealedPlugin *sealed_plugin_find(const char *place, const char *name, const char *sha256,
                                        struct error *error)
{
    struct buffer bytes = {0};
    Sheaf__SealedPlugin *entry = find_entry(place, last_part(name), sha256, &bytes, error);
    buffer_free(&bytes);
    if (!entry) {
        error_prefix(error, "the plug-in %s", last_part(name));
    }
    return entry;
}

bool sealed_plugin_describe(const Sheaf__SealedPlugin *entry, struct plugin **out,
                            struct error *error)
{
    *out = NULL;
    if (!entry) {
        return true;
    }
    if (!entry->name || !entry->sha256 || !entry->description_json) {
        return error_set(error, ERROR_BAD_INPUT, "the job's record of its plug-in is incomplete");
    }

    json_t *description = json_loads(entry->description_json, 0, NULL);
    *out = plugin_create(description, error);
    json_decref(description);
    return *out || error_prefix(error, "the job's plug-in");
}

bool sealed_plugin_load(const Sheaf__SealedPlugin *entry, const char *place, struct plugin *plugin,
                        struct error *error)
{
    const char *name = last_part(entry->name);
    struct buffer bytes = {0};
    Sheaf__SealedPlugin *found = find_entry(place, name, entry->sha256, &bytes, error);

    /* The code relies on its ranges and on the size of its state. */
    if (found && strcmp(found->description_json, entry->description_json) != 0) {
        error_set(error, ERROR_BAD_INPUT, "the job's description of it is not the file's");
    } else if (found) {
        plugin->library = library_open(name, &bytes, error);
    }

    sheaf__sealed_plugin__free_unpacked(found, NULL);
    buffer_free(&bytes);
    return plugin->library || error_prefix(error, "the plug-in %s", name);
}

const char *sealed_plugin_hash(const Sheaf__Seal *seal)
{
    return seal->plugin && seal->plugin->sha256 ? seal->plugin->sha256 : "";
}
