#include "job/prompts/prompts.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "decoding/settings/settings.h"
#include "job/points/sweep.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/table.h"
#include "job/prompts/formats/text_check.h"
#include "job/prompts/key_use.h"
#include "job/prompts/line_reader.h"
#include "job/prompts/row_draft.h"

static const struct prompt_format *const formats[] = {
    &prompt_format_jsonl,   &prompt_format_csv,  &prompt_format_tsv,
    &prompt_format_raw_tsv, &prompt_format_text,
};

struct prompt_reader {
    const struct job_spec *spec;
    struct prompt_listener listener;

    const char *source;                 /* the file, as messages call it */
    const struct prompt_format *format; /* NULL until the first line, if there is no extension */
    struct line_reader lines;
    struct table table;
    struct text_check text_check;
    bool has_warned_of_line_break;

    struct row_draft draft;
    struct key_use key_use;
    uint64_t row_count;
    struct setting_bits warned_settings;
    bool has_warned_of_override;
    bool has_warned_of_model;
    bool expects_chat;
    bool has_warned_of_chat;
    bool has_warned_of_unused_field;
    bool has_warned_of_system;
    bool has_warned_of_tools;
};

static void warn(const struct prompt_reader *reader, uint64_t line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static void warn(const struct prompt_reader *reader, uint64_t line, const char *format, ...)
{
    if (!reader->listener.warn) {
        return;
    }

    char text[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char *message = memory_format("%s:%" PRIu64 ": %s", reader->source, line, text);
    reader->listener.warn(reader->listener.context, message);
    free(message);
}

static bool choose_format(struct prompt_reader *reader, struct error *error)
{
    const char *slash = strrchr(reader->source, '/');
    const char *extension = strrchr(slash ? slash : reader->source, '.');
    const char *named = reader->spec->prompts_format;
    if (!named && !extension) {
        return true;
    }

    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (!named && formats[i]->is_raw) {
            continue;
        }
        if (strcasecmp(named ? named : extension + 1, formats[i]->name) == 0) {
            reader->format = formats[i];
        }
        buffer_append_string(&known, i == 0 ? "" : i + 1 < ARRAY_LENGTH(formats) ? ", " : " or ");
        buffer_append_format(&known, "%s%s", named ? "" : ".", formats[i]->name);
    }

    if (!reader->format && named) {
        error_set(error, ERROR_BAD_INPUT, "prompts_format must be %s, not \"%s\"", known.data,
                  named);
    } else if (!reader->format) {
        error_set(error, ERROR_BAD_INPUT,
                  "%s: a prompt file's name must end in %s; for one of those under another name, "
                  "give --prompts-format",
                  reader->source, known.data);
    }
    buffer_free(&known);
    return reader->format != NULL;
}

static bool is_table(const struct prompt_reader *reader)
{
    return reader->format && reader->format->delimiters;
}

static bool open_table(struct prompt_reader *reader, struct error *error)
{
    if (!table_open(&reader->table, &reader->lines, reader->format, reader->draft.picker, error)) {
        return error_prefix(error, "%s", reader->source);
    }
    if (reader->table.header.follows_title) {
        warn(reader, reader->table.header.line,
             "this is taken as the header, and what is above it is skipped");
    }
    return true;
}

static bool job_sets(const struct job_spec *spec, const char *setting)
{
    return json_object_get(spec->settings, setting) ||
           sweep_names(json_object_get(spec->keys, "sweep"), setting);
}

static bool open_file(struct prompt_reader *reader, const char *path, struct error *error)
{
    reader->lines.limit_bytes = PROMPT_ROW_LIMIT_BYTES;
    if (strcmp(path, "-") == 0) {
        reader->lines.file = stdin;
        return choose_format(reader, error);
    }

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
    if (spec->prompts_format && !spec->prompts) {
        error_set(error, ERROR_BAD_INPUT,
                  "prompts_format is for a file of prompts, and does nothing to --prompt");
        return NULL;
    }

    struct prompt_reader *reader = memory_allocate(1, sizeof *reader);
    reader->spec = spec;
    if (listener) {
        reader->listener = *listener;
    }

    reader->draft.job_sets_max_tokens = job_sets(spec, "max_tokens");
    reader->draft.job_truncates_prompts = job_sets(spec, "truncate_prompt");
    reader->draft.job_is_version_1 = spec->is_version_1;
    reader->draft.job_may_chat = spec->is_version_1 ? spec->asks_for_chat : !spec->forbids_chat;
    reader->expects_chat = spec->asks_for_chat;
    reader->draft.picker = field_picker_create(spec, error);
    reader->source = job_spec_source(spec);

    if (!reader->draft.picker || (spec->prompts && !open_file(reader, spec->prompts, error)) ||
        (is_table(reader) && !open_table(reader, error))) {
        prompt_reader_close(reader);
        return NULL;
    }
    return reader;
}

void prompt_reader_expect_chat(struct prompt_reader *reader)
{
    reader->expects_chat = true;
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
    table_free(&reader->table);
    field_picker_free(reader->draft.picker);
    row_draft_free(&reader->draft);
    free(reader);
}

static bool check_line(const struct line_reader *lines, struct error *error)
{
    if (lines->too_long) {
        return error_set(error, ERROR_BAD_ROW, "the row is longer than the limit of %d MiB",
                         PROMPT_ROW_LIMIT_BYTES >> 20);
    }
    return line_check_encoding(lines->text.data, lines->text.size, error);
}

static void warn_of_settings_among_meta(struct prompt_reader *reader)
{
    size_t count = setting_count();
    for (size_t i = 0; i < count; i++) {
        if (!setting_bits_get(&reader->draft.settings_among_meta, i) ||
            setting_bits_get(&reader->warned_settings, i)) {
            continue;
        }

        setting_bits_put(&reader->warned_settings, i, true);
        const char *name = setting_at(i)->name;
        if (is_table(reader)) {
            warn(reader, reader->table.header.line,
                 "the column \"%s\" is kept as data; to apply it, call it \"settings.%s\"", name,
                 name);
        } else {
            warn(reader, reader->draft.line,
                 "the field \"%s\" is kept as data; to apply it, write \"settings\": {\"%s\": ...}",
                 name, name);
        }
    }
}

static void warn_of_stray_override(struct prompt_reader *reader)
{
    const struct buffer *name = &reader->draft.stray_override;
    if (name->size > 0 && !reader->has_warned_of_override) {
        reader->has_warned_of_override = true;
        warn(reader, reader->draft.line, "\"%s\" is kept as data; to apply a setting, write %s",
             name->data,
             is_table(reader) ? "\"settings.NAME\" in the header"
                              : "\"settings\": {\"NAME\": ...}");
    }
}

static void warn_of_other_model(struct prompt_reader *reader)
{
    const struct buffer *model = &reader->draft.request_model;
    const char *own = reader->spec->model;
    if (model->size > 0 && !reader->has_warned_of_model && own && strcmp(model->data, own) != 0) {
        reader->has_warned_of_model = true;
        warn(reader, reader->draft.line,
             "the request's model is kept as data; every request runs on the job's, %s", own);
    }
}

static void warn_of_unused_chat_keys(struct prompt_reader *reader, const Sheaf__Row *row)
{
    const struct job_spec *spec = reader->spec;
    bool has_keys =
        spec->chat_template || spec->chat_template_kwargs || spec->continue_final_message;
    if (row->has_prompt && has_keys && spec->forbids_chat && !reader->has_warned_of_chat) {
        reader->has_warned_of_chat = true;
        warn(reader, row->line,
             "with --chat=false, the chat template is only for rows of messages");
    }
}

/* The first row shows what the file calls its prompts. A table's header is checked instead. */
static void warn_of_missing_prompt(const struct prompt_reader *reader, const Sheaf__Row *row)
{
    if (row->index == 0 && reader->draft.lacks_only_input && row->meta_json && !is_table(reader)) {
        warn(reader, row->line,
             "the row has no \"prompt\"; to use other fields, give --prompt-field or --template");
    }
}

static bool is_picked(const struct field_picker *picker, const char *name)
{
    for (size_t i = 0; field_picker_name(picker, i); i++) {
        if (strcmp(field_picker_name(picker, i), name) == 0) {
            return true;
        }
    }
    return false;
}

static void warn_of_unused_field(struct prompt_reader *reader)
{
    const struct buffer *name = &reader->draft.unused_field;
    if (name->size > 0 && !reader->has_warned_of_unused_field &&
        !is_picked(reader->draft.picker, name->data)) {
        reader->has_warned_of_unused_field = true;
        warn(reader, reader->draft.line,
             "the field \"%s\" is kept as data; to apply it, give --use-field %s", name->data,
             name->data);
    }
}

static void warn_of_unread_chat_fields(struct prompt_reader *reader, const Sheaf__Row *row)
{
    const struct row_draft *draft = &reader->draft;
    if (!row->messages_json && !(row->has_prompt && reader->expects_chat)) {
        return;
    }

    if (draft->has_system_among_meta && !reader->has_warned_of_system &&
        !is_picked(draft->picker, "system")) {
        reader->has_warned_of_system = true;
        warn(reader, row->line,
             "the field \"system\" is kept as data; to apply it, put it in \"messages\"");
    }
    if (draft->has_tools_among_meta && !reader->has_warned_of_tools &&
        !is_picked(draft->picker, "tools")) {
        reader->has_warned_of_tools = true;
        warn(
            reader, row->line,
            "the field \"tools\" is kept as data; to apply it, put it in \"chat_template_kwargs\"");
    }
}

/* Even a broken object, or Python's, but not "{name} is". */
static bool opens_object(const char *line)
{
    const char *brace = line + strspn(line, " \t");
    return *brace == '{' && strchr("\"'}", brace[1 + strspn(brace + 1, " \t")]);
}

/* A file without an extension goes by its first line. Text is checked unless it was asked for. */
static bool settle_format(struct prompt_reader *reader, struct error *error)
{
    if (!reader->format) {
        bool is_json = opens_object(reader->lines.text.data);
        reader->format = is_json ? &prompt_format_jsonl : &prompt_format_text;
    }
    return reader->format != &prompt_format_text || reader->spec->prompts_format ||
           reader->spec->is_version_1 ||
           text_check_line(&reader->text_check, &reader->lines, error);
}

static void draft_from_line(struct prompt_reader *reader)
{
    struct error cause;
    row_draft_begin(&reader->draft, reader->row_count, reader->lines.number);
    if (!check_line(&reader->lines, &cause) ||
        !reader->format->read_row(&reader->lines.text, &reader->draft, &cause)) {
        row_draft_fail(&reader->draft, &cause);
    }
}

/* With one column, nothing tells a cell with line breaks from rows between two stray quotes. */
static void warn_of_line_break(struct prompt_reader *reader)
{
    const struct record_reader *records = &reader->table.records;
    if (reader->table.header.column_count == 1 && !reader->has_warned_of_line_break &&
        record_last_line(records) > records->line) {
        reader->has_warned_of_line_break = true;
        warn(reader, records->line,
             "a quote opens here and closes on line %" PRIu64 ", so these lines are one row; if "
             "quotes in this file are just text, give --prompts-format raw-tsv",
             record_last_line(records));
    }
}

static void draft_from_table(struct prompt_reader *reader)
{
    warn_of_line_break(reader);

    struct error cause;
    row_draft_begin(&reader->draft, reader->row_count, reader->table.records.line);
    if (!table_read_row(&reader->table, &reader->draft, &cause)) {
        row_draft_fail(&reader->draft, &cause);
    }
}

/* Fills the draft from the next row, if there is one. */
static bool draft_next(struct prompt_reader *reader, bool *found, struct error *error)
{
    const char *only_prompt = reader->spec->prompt;
    *found = reader->row_count < (only_prompt ? 1 : reader->spec->limit);
    if (!*found) {
        return true;
    }
    if (only_prompt) {
        row_draft_begin(&reader->draft, 0, 1);
        row_draft_set_prompt(&reader->draft, only_prompt, strlen(only_prompt));
        return true;
    }

    bool ok = is_table(reader) ? table_next(&reader->table, error)
                               : line_reader_next(&reader->lines, error);
    *found = ok && !(is_table(reader) ? reader->table.records.at_end : reader->lines.at_end);
    if (*found && is_table(reader)) {
        draft_from_table(reader);
    } else if (*found) {
        if (!settle_format(reader, error)) {
            return false;
        }
        draft_from_line(reader);
    }
    return ok;
}

bool prompt_reader_next(struct prompt_reader *reader, const Sheaf__Row **row, struct error *error)
{
    *row = NULL;
    bool found = false;
    if (!draft_next(reader, &found, error) ||
        (!found && !(field_picker_check(reader->draft.picker, error) &&
                     key_use_check(&reader->key_use, reader->spec, error)))) {
        return error_prefix(error, "%s", reader->source);
    }
    if (!found) {
        return reader->row_count > 0 ||
               error_set(error, ERROR_BAD_INPUT, "%s holds no prompts", reader->source);
    }

    warn_of_settings_among_meta(reader);
    warn_of_stray_override(reader);
    warn_of_other_model(reader);
    warn_of_unused_field(reader);
    *row = row_draft_finish(&reader->draft);
    warn_of_missing_prompt(reader, *row);
    warn_of_unused_chat_keys(reader, *row);
    warn_of_unread_chat_fields(reader, *row);
    key_use_note_row(&reader->key_use, reader->spec, *row);
    reader->row_count++;
    return true;
}
