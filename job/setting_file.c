#include "job/setting_file.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/utf8.h"
#include "decoding/settings.h"
#include "job/path.h"

/* Drops a byte order mark and the CR of each CRLF, so that how a file was saved changes no result.
 */
static void tidy(struct buffer *text)
{
    size_t size = 0;
    for (size_t i = utf8_mark_size(buffer_string(text), text->size); i < text->size; i++) {
        if (text->data[i] != '\r' || text->data[i + 1] != '\n') {
            text->data[size++] = text->data[i];
        }
    }
    buffer_truncate(text, size);
}

static bool take_text(const char *name, const struct buffer *text, json_t *value,
                      struct error *error)
{
    if (text->size == 0) {
        return error_set(error, ERROR_BAD_INPUT, "the file is empty");
    }
    if (json_string_setn(value, text->data, text->size) != 0) {
        return error_set(error, ERROR_BAD_INPUT, "the file is not valid UTF-8");
    }

    struct settings trial = {0};
    bool ok = settings_set(&trial, name, value, error);
    settings_free(&trial);
    return ok;
}

bool setting_file_inline(const char *name, json_t *value, const char *folder, struct error *error)
{
    const struct setting *setting = setting_find(name);
    if (!setting || !setting_names_file(setting, value)) {
        return true;
    }

    char *path = path_resolve(json_string_value(value) + 1, folder);
    struct buffer text = {0};
    bool ok = file_read(path, SETTINGS_MAX_CONSTRAINT_BYTES, &text, error) ||
              error_prefix(error, "%s", name);
    if (ok) {
        tidy(&text);
        ok = take_text(name, &text, value, error) || error_prefix(error, "%s", path);
    }

    buffer_free(&text);
    free(path);
    return ok;
}

/* `owner` is the sweep, or one of its points. */
static bool inline_owned(json_t *owner, const char *folder, struct error *error)
{
    bool ok = true;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (owner, name, value) {
        ok = ok && setting_file_inline(name, value, folder, error);
    }

    json_t *grid = json_object_get(owner, "grid");
    json_object_foreach (grid, name, value) {
        for (size_t i = 0; ok && i < json_array_size(value); i++) {
            ok = setting_file_inline(name, json_array_get(value, i), folder, error);
        }
    }
    return ok;
}

bool setting_file_inline_sweep(json_t *sweep, const char *folder, struct error *error)
{
    const json_t *points = json_object_get(sweep, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        if (!inline_owned(json_array_get(points, i), folder, error)) {
            return false;
        }
    }
    return inline_owned(sweep, folder, error);
}
