#include "job/prompts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "decoding/settings.h"
#include "job/formats/format.h"
#include "job/line_reader.h"
#include "job/row_draft.h"

static const struct prompt_format *const formats[] = {
    &prompt_format_jsonl,
    &prompt_format_text,
};

struct prompt_reader {
    const struct job_spec *spec;
    struct prompt_listener listener;

    const char *source;                 /* the file, as messages call it */
    const struct prompt_format *format; /* NULL until the first line, if there is no extension */
    struct line_reader lines;

    struct row_draft draft;
    uint64_t row_count;
    uint64_t warned_settings;
};

static bool choose_format(struct prompt_reader *reader, struct error *error)
{
    const char *slash = strrchr(reader->source, '/');
    const char *extension = strrchr(slash ? slash : reader->source, '.');
    if (!extension) {
        return true;
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (strcasecmp(extension, formats[i]->extension) == 0) {
            reader->format = formats[i];
        }
        buffer_append_format(&known, "%s%s", i > 0 ? " or " : "", formats[i]->extension);
    }
    if (!reader->format) {
        error_set(error, ERROR_BAD_INPUT, "%s: a prompt file's name must end in %s", reader->source,
                  known.data);
    }
    buffer_free(&known);
    return reader->format != NULL;
}

static bool open_file(struct prompt_reader *reader, const char *path, struct error *error)
{
    reader->lines.limit_bytes = PROMPT_ROW_LIMIT_BYTES;
    if (strcmp(path, "-") == 0) {
        reader->source = "standard input";
        reader->lines.file = stdin;
        return true;
    }

    reader->source = path;
    if (file_is_folder(path)) {
        return error_set(error, ERROR_BAD_INPUT, "%s is a folder, not a prompt file", path);
    }
    reader->lines.file = fopen(path, "re");
    if (!reader->lines.file) {
        error_set_errno(error, "opening the prompt file %s", path);
        error->code = ERROR_BAD_INPUT;
        return false;
    }
    return choose_format(reader, error);
}

struct prompt_reader *prompt_reader_open(const struct job_spec *spec,
                                         const struct prompt_listener *listener,
                                         struct error *error)
{
    struct prompt_reader *reader = memory_allocate(1, sizeof *reader);
    reader->spec = spec;
    if (listener) {
        reader->listener = *listener;
    }

    if (spec->prompts && !open_file(reader, spec->prompts, error)) {
        prompt_reader_close(reader);
        return NULL;
    }
    return reader;
}

void prompt_reader_close(struct prompt_reader *reader)
{
    if (!reader) {
        return;
    }
    if (reader->lines.file && reader->lines.file != stdin) {
        fclose(reader->lines.file);
    }
    buffer_free(&reader->lines.text);
    row_draft_free(&reader->draft);
    free(reader);
}

static bool check_line(const struct line_reader *lines, struct error *error)
{
    if (lines->too_long) {
        return error_set(error, ERROR_BAD_ROW, "the row is longer than the limit of %d MiB",
                         PROMPT_ROW_LIMIT_BYTES >> 20);
    }

    const struct buffer *text = &lines->text;
    size_t valid = utf8_valid_prefix(text->data, strlen(text->data));
    if (valid < text->size) {
        return error_set(error, ERROR_BAD_ROW,
                         "byte %zu (0x%02X) is not valid in UTF-8 text; save the file as UTF-8",
                         valid + 1, (unsigned char)text->data[valid]);
    }
    return true;
}

static void warn_of_settings_among_meta(struct prompt_reader *reader)
{
    uint64_t unwarned = reader->draft.settings_among_meta & ~reader->warned_settings;
    reader->warned_settings |= unwarned;

    for (size_t i = 0; reader->listener.warn && i < setting_count(); i++) {
        if (unwarned >> i & 1) {
            const char *name = setting_at(i)->name;
            char *message = memory_format("%s:%" PRIu64 ": the field \"%s\" is kept as data; to "
                                          "apply it, write \"settings\": {\"%s\": ...}",
                                          reader->source, reader->draft.line, name, name);
            reader->listener.warn(reader->listener.context, message);
            free(message);
        }
    }
}

static void draft_from_line(struct prompt_reader *reader)
{
    const struct buffer *line = &reader->lines.text;
    if (!reader->format) {
        bool is_json = line->data[strspn(line->data, " \t")] == '{';
        reader->format = is_json ? &prompt_format_jsonl : &prompt_format_text;
    }

    struct error cause;
    row_draft_begin(&reader->draft, reader->row_count, reader->lines.number);
    if (!check_line(&reader->lines, &cause) ||
        !reader->format->read_row(line, &reader->draft, &cause)) {
        row_draft_fail(&reader->draft, &cause);
    }
    warn_of_settings_among_meta(reader);
}

bool prompt_reader_next(struct prompt_reader *reader, const Sheaf__Row **row, struct error *error)
{
    const char *only_prompt = reader->spec->prompt;
    *row = NULL;
    if (reader->row_count == (only_prompt ? 1 : reader->spec->limit)) {
        return true;
    }

    if (only_prompt) {
        row_draft_begin(&reader->draft, 0, 1);
        row_draft_set_prompt(&reader->draft, only_prompt, strlen(only_prompt));
    } else if (!line_reader_next(&reader->lines, error)) {
        return error_prefix(error, "%s", reader->source);
    } else if (reader->lines.at_end) {
        return reader->row_count > 0 ||
               error_set(error, ERROR_BAD_INPUT, "%s holds no prompts", reader->source);
    } else {
        draft_from_line(reader);
    }

    *row = row_draft_finish(&reader->draft);
    reader->row_count++;
    return true;
}
