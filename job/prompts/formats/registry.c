#include "job/prompts/formats/registry.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

extern const struct prompt_format prompt_format_jsonl;
extern const struct prompt_format prompt_format_json;
extern const struct prompt_format prompt_format_parquet;
extern const struct prompt_format prompt_format_csv;
extern const struct prompt_format prompt_format_tsv;
extern const struct prompt_format prompt_format_raw_tsv;
extern const struct prompt_format prompt_format_text;
extern const struct prompt_format prompt_format_detected;

static const struct prompt_format *const formats[] = {
    &prompt_format_jsonl, &prompt_format_json,    &prompt_format_parquet, &prompt_format_csv,
    &prompt_format_tsv,   &prompt_format_raw_tsv, &prompt_format_text,
};

static const char *const compressed_extensions[] = {"gz", "zst", "zstd", NULL};
static const char *const workbook_extensions[] = {"xlsx", "xlsm",    "xlsb", "xls",
                                                  "ods",  "numbers", NULL};

const char *prompt_format_name_at(size_t index)
{
    return index < ARRAY_LENGTH(formats) ? formats[index]->name : NULL;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

/* To free(); NULL if the name has none. */
static char *extension_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *name = memory_copy_string(slash ? slash + 1 : path);
    char *dot = strrchr(name, '.');
    if (dot && is_among(dot + 1, compressed_extensions)) {
        *dot = '\0';
        dot = strrchr(name, '.');
    }

    char *extension = dot ? memory_copy_string(dot + 1) : NULL;
    free(name);
    return extension;
}

static const struct prompt_format *find(const char *word, bool is_extension)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        const char *const names[] = {formats[i]->name, formats[i]->other_extension, NULL};
        if (is_among(word, names) && !(is_extension && formats[i]->has_no_extension)) {
            return formats[i];
        }
    }
    return NULL;
}

const struct prompt_format *prompt_format_of_name(const char *path)
{
    char *extension = extension_of(path);
    const struct prompt_format *format = extension ? find(extension, true) : NULL;
    free(extension);
    return format;
}

/* To free(). */
static char *list_formats(bool as_extensions)
{
    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (!as_extensions || !formats[i]->has_no_extension) {
            const char *separator = i + 1 < ARRAY_LENGTH(formats) ? ", " : " or ";
            buffer_append_format(&known, "%s%s%s", i == 0 ? "" : separator,
                                 as_extensions ? "." : "", formats[i]->name);
        }
    }
    return buffer_take(&known);
}

static void refuse(const char *path, const char *named, const char *extension, struct error *error)
{
    char *known = list_formats(!named);
    if (named) {
        error_set(error, ERROR_BAD_INPUT, "prompts_format must be %s, not \"%s\"", known, named);
    } else if (is_among(extension, workbook_extensions)) {
        error_set(error, ERROR_BAD_INPUT, "%s is a spreadsheet's workbook; " WORKBOOK_ADVICE, path);
    } else {
        error_set(error, ERROR_BAD_INPUT,
                  "%s: the file's name must end in %s, perhaps with .gz or .zst; for one of "
                  "those under another name, give --prompts-format",
                  path, known);
    }
    free(known);
}

const struct prompt_format *prompt_format_choose(const char *path, const char *named,
                                                 struct error *error)
{
    char *extension = extension_of(path);
    if (!named && !extension) {
        return &prompt_format_detected;
    }

    const struct prompt_format *format = named ? find(named, false) : find(extension, true);
    if (!format) {
        refuse(path, named, extension, error);
    }
    free(extension);
    return format;
}
