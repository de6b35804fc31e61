#include "job/config/file_value.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/path.h"
#include "job/points/sweep_value.h"
#include "job/prompts/template.h"
#include "text/chat/jinja/jinja.h"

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

bool file_value_read(const char *name, const char *folder, size_t limit_bytes, struct buffer *out,
                     struct error *error)
{
    char *path = path_resolve(name, folder);
    bool ok = file_read(path, limit_bytes, out, error);
    tidy(out);

    if (ok && out->size == 0) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s: the file is empty", path);
    } else if (ok && (!utf8_is_valid(out->data, out->size) || strlen(out->data) < out->size)) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s: the file is not valid UTF-8 text", path);
    }
    free(path);
    return ok;
}

/* Editors end a file with a line break, which is no part of the text. */
static void take_text(const struct buffer *file, struct buffer *out)
{
    buffer_append(out, file->data, file->size - (file->data[file->size - 1] == '\n'));
}

/* A file has real line breaks, so its backslashes are not escapes. */
static void take_template(const struct buffer *file, struct buffer *out)
{
    struct buffer text = {0};
    take_text(file, &text);
    template_escape_backslashes(buffer_string(&text), out);
    buffer_free(&text);
}

static void take_whole(const struct buffer *file, struct buffer *out)
{
    buffer_append(out, file->data, file->size);
}

static const struct file_key {
    const char *name;
    void (*take)(const struct buffer *file, struct buffer *out);
    bool is_always_file;
} file_keys[] = {
    {"system", take_text, false},
    {"template", take_template, false},
    {"chat_template_kwargs", take_whole, false},
    {"chat_template", take_whole, true},
};

static bool resolve(const struct file_key *key, json_t *value, const char *folder,
                    struct error *error)
{
    const char *given = json_string_value(value);
    if (!key->is_always_file && given[0] != '@') {
        return !path_is_file(given, folder) ||
               error_set(error, ERROR_BAD_INPUT, "%s: to read that file, write @%s", key->name,
                         given);
    }

    struct buffer file = {0};
    struct buffer text = {0};
    const char *name = given + (given[0] == '@');
    bool ok = true;
    if (!key->is_always_file && name[0] == '@') {
        buffer_append_string(&text, name);
    } else if ((ok = file_value_read(name, folder, JINJA_SOURCE_LIMIT_BYTES, &file, error))) {
        key->take(&file, &text);
    }

    if (ok) {
        json_string_setn(value, buffer_string(&text), text.size);
    }
    buffer_free(&text);
    buffer_free(&file);
    return ok || error_prefix(error, "%s%s", key->name,
                              key->is_always_file ? "" : " (@FILE reads a file, and @@ is an @)");
}

/* Such a text often starts with an @, so it is never read from a file. */
static bool refuse_file(const char *key, const char *given, const char *folder, struct error *error)
{
    return !path_is_file(given + 1, folder) ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s does not read a file; give the text of %s itself, or put it "
                     "in a row of --prompts",
                     key, given + 1);
}

/* A text that has no name takes that of its file, without the folder and the extension. */
static json_t *resolve_swept(const void *folder, const char *key, json_t *value,
                             struct error *error)
{
    json_t *text = sweep_key_has_texts(key) ? sweep_text_of(value) : value;
    const char *given = json_string_value(value);
    char *stem = NULL;
    if (given && given[0] == '@' && given[1] != '@' && sweep_key_has_texts(key)) {
        const char *slash = strrchr(given, '/');
        const char *name = slash ? slash + 1 : given + 1;
        const char *dot = strrchr(name, '.');
        stem = memory_copy(name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
    }

    json_t *resolved = NULL;
    if (sweep_is_off(text) || file_value_resolve(key, text, folder, error)) {
        resolved = stem ? json_pack("{sO}", stem, text) : json_incref(value);
    }
    free(stem);
    return resolved;
}

static bool resolve_sweep(json_t *sweep, const char *folder, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LENGTH(file_keys); i++) {
        const char *key = file_keys[i].name;
        ok = !sweep_varies_key(key) || sweep_map_values(sweep, key, resolve_swept, folder, error);
    }
    return ok;
}

bool file_value_resolve(const char *key, json_t *value, const char *folder, struct error *error)
{
    if (strcmp(key, "sweep") == 0) {
        return resolve_sweep(value, folder, error);
    }

    const char *given = json_string_value(value);
    for (size_t i = 0; given && i < ARRAY_LENGTH(file_keys); i++) {
        if (strcmp(file_keys[i].name, key) == 0) {
            return resolve(&file_keys[i], value, folder, error);
        }
    }

    bool is_prompt = strcmp(key, "prompt") == 0 || strcmp(key, "negative_prompt") == 0;
    return !is_prompt || !given || given[0] != '@' || refuse_file(key, given, folder, error);
}
