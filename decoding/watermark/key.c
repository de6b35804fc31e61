#include "decoding/watermark/key.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/siphash.h"

enum {
    NAME_DIGITS = 16,
    KEY_FILE_LIMIT_BYTES = 256,
};

static const char name_prefix[] = "wm-";

struct watermark_name watermark_key_name(struct hash key)
{
    struct watermark_name name;
    snprintf(name.text, sizeof name.text, "%s%016" PRIx64, name_prefix, siphash(key, NULL, 0));
    return name;
}

bool watermark_key_check_name(const char *name, size_t size, struct error *error)
{
    size_t start = strlen(name_prefix);
    bool is_name = size == start + NAME_DIGITS && strncmp(name, name_prefix, start) == 0 &&
                   strspn(name + start, "0123456789abcdef") == NAME_DIGITS;

    /* The value is not repeated, in case it is a secret. */
    return is_name || error_set(error, ERROR_BAD_SETTING,
                                "watermark must be the name of a key, as `sheaf watermark-key` "
                                "prints it: wm- and 16 hexadecimal digits");
}

static char *path_of(const char *name, struct error *error)
{
    const char *folder = getenv("SHEAF_WATERMARK_KEYS");
    const char *home = getenv("HOME");
    if (folder != NULL && folder[0] != '\0') {
        return memory_format("%s/%s", folder, name);
    }
    if (home != NULL && home[0] != '\0') {
        return memory_format("%s/.config/sheaf/watermarks/%s", home, name);
    }
    error_set(error, ERROR_BAD_INPUT, "set SHEAF_WATERMARK_KEYS to the folder of watermark keys");
    return NULL;
}

static bool write_key(const char *path, struct hash key, struct error *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written = descriptor >= 0 && dprintf(descriptor, "%s\n", hash_format(key).digits) > 0 &&
                      fsync(descriptor) == 0;
    bool ok = is_written || error_set_errno(error, "writing %s", path);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return ok;
}

char *watermark_key_save(struct hash key, struct error *error)
{
    char *path = path_of(watermark_key_name(key).text, error);
    if (path == NULL || !file_make_parent(path, error) || !write_key(path, key, error)) {
        free(path);
        return NULL;
    }
    return path;
}

static bool read_key(const char *path, const char *name, struct hash *key, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read(path, KEY_FILE_LIMIT_BYTES, &text, error);
    if (ok) {
        buffer_truncate(&text, strcspn(buffer_string(&text), " \t\r\n"));
        bool is_key = hash_parse(buffer_string(&text), key) &&
                      strcmp(watermark_key_name(*key).text, name) == 0;
        ok = is_key || error_set(error, ERROR_BAD_INPUT, "%s does not hold that key", path);
    }
    buffer_free(&text);
    return ok;
}

bool watermark_key_load(const char *name, struct hash *key, struct error *error)
{
    if (!watermark_key_check_name(name, strlen(name), error)) {
        return false;
    }

    char *path = path_of(name, error);
    bool ok = path != NULL && read_key(path, name, key, error);
    free(path);
    return ok || error_prefix(error, "this host needs the key of the watermark %s", name);
}
