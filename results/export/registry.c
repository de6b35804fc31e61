#include "results/export/registry.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

extern const struct export_format export_jsonl, export_csv, export_openai, export_pb, export_text,
    export_continuations, export_continuation_ids;

static const struct export_format *const formats[] = {
    &export_jsonl, &export_csv,           &export_openai,           &export_pb,
    &export_text,  &export_continuations, &export_continuation_ids,
};

static bool takes(const struct export_format *format, struct export_options options)
{
    return (format->has_provenance || !options.provenance) &&
           (format->has_spreadsheet_guard || !options.no_spreadsheet_guard);
}

/* Lists the formats that take the options. */
static char *list_names(struct export_options options, const char *separator,
                        const char *last_separator)
{
    size_t left = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        left += takes(formats[i], options);
    }

    struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (takes(formats[i], options)) {
            const char *before = --left == 0 ? last_separator : separator;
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

    char *names = list_names((struct export_options){0}, ", ", ", ");
    error_set(error, ERROR_BAD_INPUT, "unknown format \"%s\"; the formats are %s", name, names);
    free(names);
    return NULL;
}

bool export_registry_check(const struct export_format *format, struct export_options options,
                           struct error *error)
{
    char *names = NULL;
    if (options.provenance && !format->has_provenance) {
        names = list_names((struct export_options){.provenance = true}, ", ", " or ");
        error_set(error, ERROR_BAD_INPUT, "the format %s has no place for --provenance; use %s",
                  format->name, names);
    } else if (options.no_spreadsheet_guard && !format->has_spreadsheet_guard) {
        names = list_names((struct export_options){.no_spreadsheet_guard = true}, ", ", " or ");
        error_set(error, ERROR_BAD_INPUT,
                  "--no-spreadsheet-guard is for --format %s; the format %s has no guard", names,
                  format->name);
    }
    free(names);
    return takes(format, options);
}
