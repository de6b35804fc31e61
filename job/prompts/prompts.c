#include "job/prompts/prompts.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "decoding/settings/settings.h"
#include "job/prompts/column_types.h"
#include "job/prompts/key_use.h"
#include "job/prompts/open_file.h"
#include "job/prompts/openai/request.h"
#include "job/prompts/row_finish.h"
#include "job/prompts/schema_warnings.h"
#include "job/row.h"

struct prompt_reader {
    struct prompt_stream stream;
    struct prompt_files files; /* none for --prompt */
    size_t opened_count;
    struct open_file *file; /* the last of those */
    struct column_types column_types;
    const struct prompt_request *request; /* in place of files; or NULL */

    struct row_draft draft;
    struct key_use key_use;
    struct schema_warnings schema_warnings;
    uint64_t row_count;
};

static bool open_next_file(struct prompt_reader *reader, struct error *error)
{
    open_file_close(reader->file);
    const struct prompt_file *next = &reader->files.files[reader->opened_count++];
    reader->file = open_file_create(next, &reader->stream, error);
    if (reader->file) {
        column_types_add(&reader->column_types, reader->stream.column_types, next->partitions);
    }
    return reader->file != NULL;
}

static bool open_files(struct prompt_reader *reader, struct error *error)
{
    const struct prompt_stream *stream = &reader->stream;
    return prompt_files_find(stream->spec, &stream->listener, &reader->files, error) &&
           open_next_file(reader, error);
}

static struct prompt_reader *create_reader(const struct job_spec *spec,
                                           const struct prompt_listener *listener,
                                           struct error *error)
{
    struct field_picker *picker = field_picker_create(spec, error);
    if (!picker) {
        return NULL;
    }

    struct prompt_reader *reader = memory_allocate(1, sizeof *reader);
    reader->stream = (struct prompt_stream){
        .source = job_spec_source(spec),
        .spec = spec,
        .picker = picker,
        .listener = listener ? *listener : (struct prompt_listener){0},
        .warned_topics = json_object(),
    };
    reader->draft.job = (struct row_draft_job){
        .spec = spec,
        .picker = picker,
        .sets_max_tokens = job_spec_names(spec, "max_tokens"),
        .truncates_prompts = job_spec_names(spec, "truncate_prompt"),
        .expects_chat = spec->asks_for_chat,
    };
    return reader;
}

struct prompt_reader *prompt_reader_open(const struct job_spec *spec,
                                         const struct prompt_listener *listener,
                                         struct error *error)
{
    if ((spec->prompts_format || spec->encoding) && !spec->prompts) {
        error_set(error, ERROR_BAD_INPUT,
                  "%s is for a file of prompts, and does nothing to --prompt",
                  spec->prompts_format ? "prompts_format" : "encoding");
        return NULL;
    }

    struct prompt_reader *reader = create_reader(spec, listener, error);
    if (reader && spec->prompts && !open_files(reader, error)) {
        prompt_reader_close(reader);
        return NULL;
    }
    return reader;
}

struct prompt_reader *prompt_reader_open_request(const struct job_spec *spec,
                                                 const struct prompt_request *request,
                                                 struct error *error)
{
    struct prompt_reader *reader = create_reader(spec, NULL, error);
    if (reader) {
        reader->request = request;
    }
    return reader;
}

void prompt_reader_expect_chat(struct prompt_reader *reader)
{
    reader->draft.job.expects_chat = true;
}

char *prompt_reader_column_types(const struct prompt_reader *reader)
{
    return column_types_text(&reader->column_types);
}

void prompt_reader_close(struct prompt_reader *reader)
{
    if (!reader) {
        return;
    }
    open_file_close(reader->file);
    prompt_files_free(&reader->files);
    column_types_free(&reader->column_types);
    schema_warnings_free(&reader->schema_warnings);
    json_decref(reader->stream.warned_topics);
    field_picker_free(reader->draft.job.picker);
    row_draft_free(&reader->draft);
    free(reader);
}

static void warn_of_unapplied_settings(const struct prompt_stream *stream,
                                       const struct row_draft *draft)
{
    size_t count = plugin_setting_count(draft->job.spec->plugin);
    for (size_t i = 0; i < count; i++) {
        if (!setting_bits_get(&draft->settings_among_meta, i)) {
            continue;
        }

        const char *name = plugin_setting_at(draft->job.spec->plugin, i)->name;
        if (stream->header_line) {
            prompt_stream_warn(
                stream, name, stream->header_line,
                "the column \"%s\" is kept as data; to apply it, call it \"settings.%s\"", name,
                name);
        } else {
            prompt_stream_warn(
                stream, name, draft->line,
                "the field \"%s\" is kept as data; to apply it, write \"settings\": {\"%s\": ...}",
                name, name);
        }
    }

    if (draft->stray_override.size > 0) {
        prompt_stream_warn(stream, "a stray override", draft->line,
                           "\"%s\" is kept as data; to apply a setting, write %s",
                           draft->stray_override.data,
                           stream->header_line ? "\"settings.NAME\" in the header"
                                               : "\"settings\": {\"NAME\": ...}");
    }
}

static void warn_of_unapplied_fields(const struct prompt_stream *stream,
                                     const struct row_draft *draft)
{
    const char *model = stream->spec->model;
    if (draft->request.model.size > 0 && !model && job_spec_names(stream->spec, "model")) {
        prompt_stream_warn(stream, "another model", draft->line,
                           "the request's model is kept as data; it runs on each of the sweep's");
    }
    if (draft->request.model.size > 0 && model && strcmp(draft->request.model.data, model) != 0) {
        prompt_stream_warn(
            stream, "another model", draft->line,
            "the request's model is kept as data; every request runs on the job's, %s", model);
    }

    const char *unused = draft->unused_field.data;
    if (unused && !field_picker_has_name(stream->picker, unused)) {
        prompt_stream_warn(stream, "an unused field", draft->line,
                           "the field \"%s\" is kept as data; to apply it, give --use-field %s",
                           unused, unused);
    }

    /* The first row shows what the file calls its prompts. A header has been checked instead. */
    if (draft->row.index == 0 && draft->lacks_only_input && draft->row.meta_json &&
        !stream->header_line) {
        prompt_stream_warn(
            stream, "no prompt", draft->line,
            "the row has no \"prompt\"; to use other fields, give --prompt-field or --template");
    }
}

static void warn_of_chat(const struct prompt_stream *stream, const struct row_draft *draft)
{
    const struct job_spec *spec = stream->spec;
    bool has_keys =
        spec->chat_template || spec->chat_template_kwargs || spec->continue_final_message;
    if (draft->has_prompt && has_keys && spec->forbids_chat) {
        prompt_stream_warn(stream, "unused chat keys", draft->line,
                           "with --chat=false, the chat template is only for rows of messages");
    }

    bool is_chat = draft->row.messages_json || (draft->has_prompt && draft->job.expects_chat);
    if (is_chat && draft->has_system_among_meta &&
        !field_picker_has_name(stream->picker, "system")) {
        prompt_stream_warn(
            stream, "a system field", draft->line,
            "the field \"system\" is kept as data; to apply it, put it in \"messages\"");
    }
}

static bool draft_from_files(struct prompt_reader *reader, bool *found, struct error *error)
{
    bool ok = open_file_next(reader->file, &reader->draft, found, error);
    while (ok && !*found && reader->opened_count < reader->files.count) {
        ok = open_next_file(reader, error) &&
             open_file_next(reader->file, &reader->draft, found, error);
    }
    return ok;
}

static void name_file(struct row_draft *draft, const struct prompt_file *file)
{
    draft->row.file = file->short_name;
    if (draft->row.error) {
        error_prefix(&draft->failure, "%s", file->short_name);
    }
}

/* The body gets the checks that it would have had as part of a line. */
static bool check_body(const struct buffer *body, struct error *error)
{
    if (body->size > PROMPT_ROW_LIMIT_BYTES) {
        return error_set(error, ERROR_BAD_ROW, "it has %zu bytes, and the limit is %d", body->size,
                         PROMPT_ROW_LIMIT_BYTES);
    }

    json_t *object = json_parse_object(buffer_string(body), body->size,
                                       JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, error);
    bool is_object = object != NULL;
    json_decref(object);
    error->code = ERROR_BAD_ROW;
    return is_object;
}

static void draft_request(struct row_draft *draft, const struct prompt_request *request)
{
    row_draft_begin(draft, ROW_NO_LINE);
    buffer_append_string(&draft->id, request->id);

    struct error error;
    if (check_body(request->body, &error)) {
        openai_request_read(draft, request->url, request->body);
    } else {
        error_prefix(&error, "body");
        row_draft_fail(draft, &error);
    }
}

/* Fills the draft from the next row, if there is one. */
static bool draft_next(struct prompt_reader *reader, bool *found, struct error *error)
{
    const struct job_spec *spec = reader->stream.spec;
    *found = reader->row_count < (spec->prompt || reader->request ? 1 : spec->limit);
    if (*found && reader->request) {
        draft_request(&reader->draft, reader->request);
        return true;
    }
    if (*found && spec->prompt) {
        row_draft_begin(&reader->draft, 1);
        row_draft_set_prompt(&reader->draft, spec->prompt, strlen(spec->prompt));
        return true;
    }

    *found = *found && reader->file;
    bool ok = !*found || draft_from_files(reader, found, error);
    if (!*found) {
        /* After a limit, DuckDB would otherwise run for as long as the job. */
        open_file_close(reader->file);
        reader->file = NULL;
    }
    return ok;
}

bool prompt_reader_next(struct prompt_reader *reader, const Sheaf__Row **row, struct error *error)
{
    const struct prompt_stream *stream = &reader->stream;
    const char *source = job_spec_source(stream->spec);

    bool may_go_on = reader->row_count < stream->spec->limit;
    *row = may_go_on ? row_finish_next_prompt(&reader->draft) : NULL;
    if (*row) {
        reader->row_count++;
        return true;
    }

    bool found = false;
    if (!draft_next(reader, &found, error)) {
        return false;
    }
    if (!found && !(field_picker_check(stream->picker, error) &&
                    key_use_check(&reader->key_use, stream->spec, error))) {
        return error_prefix(error, "%s", source);
    }
    if (!found) {
        return reader->row_count > 0 ||
               error_set(error, ERROR_BAD_INPUT, "%s holds no rows", source);
    }

    *row = row_finish(&reader->draft, reader->row_count++);
    if (reader->files.count > 1) {
        name_file(&reader->draft, &reader->files.files[reader->opened_count - 1]);
    }
    warn_of_unapplied_settings(stream, &reader->draft);
    warn_of_unapplied_fields(stream, &reader->draft);
    warn_of_chat(stream, &reader->draft);
    schema_warnings_note_row(&reader->schema_warnings, stream, *row);
    key_use_note_row(&reader->key_use, stream->spec, *row);
    return true;
}
