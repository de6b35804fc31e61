#include "job/prompts/schema_warnings.h"

#include <stdlib.h>
#include <string.h>

#include "grammar/schema/schema.h"
#include "job/row.h"

enum {
    MAX_WARNINGS = 20,
    MAX_SEEN_SETTINGS = 4096,
};

struct search {
    struct schema_warnings *warnings;
    const struct prompt_stream *stream;
    const Sheaf__Row *row; /* NULL for the job's own settings */
};

static void warn(const struct search *search, const char *setting, const char *note)
{
    const struct prompt_stream *stream = search->stream;
    if (json_object_get(stream->warned_topics, note) || search->warnings->count > MAX_WARNINGS) {
        return;
    }

    bool is_last = search->warnings->count++ == MAX_WARNINGS;
    char *message =
        memory_format("%s: %s", setting, is_last ? "more is not enforced than is listed" : note);
    if (search->row) {
        prompt_stream_warn(stream, note, search->row->line, "%s", message);
    } else {
        json_object_set_new_nocheck(stream->warned_topics, note, json_null());
        stream->listener.warn(stream->listener.context, message);
    }
    free(message);
}

static void warn_of_schema(const struct search *search, const char *setting, json_t *schema)
{
    json_t *notes = schema_notes(schema);
    for (void *at = json_object_iter(notes); at; at = json_object_iter_next(notes, at)) {
        warn(search, setting, json_object_iter_key(at));
    }
    json_decref(notes);
}

/* The value of one of the two settings may be JSON text, and in a sweep a list of values. */
static void search_setting(const struct search *search, const char *setting, json_t *value)
{
    json_t *parsed =
        json_is_string(value)
            ? json_loadb(json_string_value(value), json_string_length(value), JSON_ALLOW_NUL, NULL)
            : json_incref(value);
    for (size_t i = 0; i < json_array_size(parsed); i++) {
        search_setting(search, setting, json_array_get(parsed, i));
    }

    json_t *schema = parsed;
    if (strcmp(setting, "tools") == 0) {
        json_t *function = json_object_get(parsed, "function");
        schema = json_object_get(function ? function : parsed, "parameters");
    }
    if (json_is_object(schema)) {
        warn_of_schema(search, setting, schema);
    }
    json_decref(parsed);
}

static void search_settings(const struct search *search, json_t *settings)
{
    for (size_t i = 0; i < json_array_size(settings); i++) {
        search_settings(search, json_array_get(settings, i));
    }
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, "json_schema") == 0 || strcmp(name, "tools") == 0) {
            search_setting(search, name, json_object_iter_value(at));
        } else {
            search_settings(search, json_object_iter_value(at));
        }
    }
}

/* Whether the row may have a schema that no earlier row had. */
static bool may_be_new(struct schema_warnings *warnings, const Sheaf__Row *row)
{
    const char *text = row->settings_json;
    if (!text || !(strstr(text, "\"json_schema\"") || strstr(text, "\"tools\""))) {
        return false;
    }

    if (warnings->seen_settings.count == MAX_SEEN_SETTINGS) {
        number_map_free(&warnings->seen_settings);
    }
    return number_map_set(&warnings->seen_settings, hash_bytes(text, strlen(text)).low, 1) == 0;
}

void schema_warnings_note_row(struct schema_warnings *warnings, const struct prompt_stream *stream,
                              const Sheaf__Row *row)
{
    if (!stream->listener.warn || warnings->count > MAX_WARNINGS) {
        return;
    }

    if (!warnings->has_seen_job) {
        warnings->has_seen_job = true;
        struct search in_job = {warnings, stream, NULL};
        search_settings(&in_job, stream->spec->settings);
        search_settings(&in_job, json_object_get(stream->spec->keys, "sweep"));
    }
    if (may_be_new(warnings, row)) {
        json_t *settings = row_settings(row);
        search_settings(&(struct search){warnings, stream, row}, settings);
        json_decref(settings);
    }
}

void schema_warnings_free(struct schema_warnings *warnings)
{
    number_map_free(&warnings->seen_settings);
}
