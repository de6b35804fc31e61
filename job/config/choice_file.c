#include "job/config/choice_file.h"

#include <string.h>

#include "job/config/file_value.h"

enum {
    MAX_FILE_BYTES = 4 << 20
};

/* The lines that are not blank, as they are written. */
static json_t *split_lines(const char *text)
{
    json_t *lines = json_array();
    while (*text != '\0') {
        size_t size = strcspn(text, "\r\n");
        if (strspn(text, " \t") < size) {
            json_array_append_new(lines, json_stringn(text, size));
        }
        text += size + (text[size] != '\0');
    }
    return lines;
}

bool choice_file_apply(struct job_spec *spec, const json_t *name, const char *folder,
                       struct error *error)
{
    const char *path = json_string_value(name);
    if (!path) {
        return error_set(error, ERROR_BAD_INPUT, "choice_file: expected a file's name");
    }

    struct buffer text = {0};
    bool ok = file_value_read(path + (path[0] == '@'), folder, MAX_FILE_BYTES, &text, error);
    if (ok) {
        json_t *options = split_lines(text.data);
        ok = json_array_size(options) > 1 ||
             error_set(error, ERROR_BAD_INPUT, "expected two options or more, one to a line");
        ok = (ok && job_spec_set(spec, "choice", options, folder, error)) ||
             error_prefix(error, "%s", path);
        json_decref(options);
    }
    buffer_free(&text);
    return ok || error_prefix(error, "choice_file");
}

bool choice_file_refuse_both(struct error *error)
{
    return error_set(error, ERROR_BAD_INPUT, "give only one of choice and choice_file");
}
