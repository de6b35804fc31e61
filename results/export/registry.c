#include "results/export/registry.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

extern const struct export_format export_jsonl, export_csv, export_parquet, export_openai,
    export_pb, export_text, export_continuations, export_continuation_ids;

static const struct export_format *const formats[] = {
    &export_jsonl, &export_csv,  &export_parquet,       &export_openai,
    &export_pb,    &export_text, &export_continuations, &export_continuation_ids,
};

static const struct {
    enum export_option option;
    const char *flag;
} flags[] = {
    {EXPORT_PROVENANCE, "--provenance"},
    {EXPORT_NO_GUARD, "--no-spreadsheet-guard"},
    {EXPORT_FIELDS, "--fields"},
    {EXPORT_FAILED, "--failed"},
    {EXPORT_CUT, "--cut"},
};

static bool takes(const struct export_format *format, unsigned options)
{
    return (format->options & options) == options;
}

/* Lists the formats that take the options. */
static char *list_names(unsigned options, const char *last_separator)
{
    size_t left = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        left += takes(formats[i], options);
    }

    struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (takes(formats[i], options)) {
            const char *before = --left == 0 ? last_separator : ", ";
            buffer_append_format(&names, "%s%s", names.size == 0 ? "" : before, formats[i]->name);
        }
    }
    return buffer_take(&names);
}

const char *export_registry_name_at(size_t index)
{
    return index < ARRAY_LENGTH(formats) ? formats[index]->name : NULL;
}

const struct export_format *export_registry_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (strcmp(formats[i]->name, name) == 0) {
            return formats[i];
        }
    }

    char *names = list_names(0, ", ");
    error_set(error, ERROR_BAD_INPUT, "unknown format \"%s\"; the formats are %s", name, names);
    free(names);
    return NULL;
}

const struct export_format *export_registry_find_for_file(const char *path, struct error *error)
{
    const char *extension = strrchr(path, '.');
    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        const char *const *extensions = formats[i]->extensions;
        for (size_t j = 0; j < ARRAY_LENGTH(formats[i]->extensions) && extensions[j]; j++) {
            if (extension && strcasecmp(extension, extensions[j]) == 0) {
                buffer_free(&known);
                return formats[i];
            }
            buffer_append_format(&known, "%s, ", extensions[j]);
        }
    }

    error_set(error, ERROR_BAD_INPUT,
              "the name \"%s\" does not tell the format; end it with one of %sor give --format",
              path, buffer_string(&known));
    buffer_free(&known);
    return NULL;
}

bool export_registry_check(const struct export_format *format, struct export_options options,
                           struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++) {
        if (!takes(format, options.given & flags[i].option)) {
            char *names = list_names(flags[i].option, " or ");
            error_set(error, ERROR_BAD_INPUT, "the format %s does not take %s; use %s",
                      format->name, flags[i].flag, names);
            free(names);
            return false;
        }
    }
    return true;
}
