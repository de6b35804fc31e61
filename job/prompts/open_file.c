#include "job/prompts/open_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/prompts/files/decompressor.h"
#include "job/prompts/files/recoder.h"

struct open_file {
    const struct prompt_format *format;
    void *format_state;
    const char *source;
    json_t *partitions; /* borrowed */

    int descriptor;
    FILE *bytes;
    FILE *recoded;
    struct error failure; /* of either stream, which can tell its reader only an errno */
};

static bool open_text(struct open_file *file, struct prompt_stream *stream, struct error *error)
{
    const char *encoding = stream->spec->encoding;
    if (file->format->is_binary) {
        return !encoding ||
               error_set(error, ERROR_BAD_INPUT,
                         "encoding is for text files, and does nothing to %s", file->format->name);
    }

    file->bytes = decompressor_open(file->descriptor, &file->failure, error);
    if (file->bytes && encoding) {
        file->recoded = recoder_open(file->bytes, encoding, &file->failure, error);
    }
    stream->file = encoding ? file->recoded : file->bytes;
    return stream->file != NULL;
}

static bool explain(const struct open_file *file, struct error *error)
{
    if (file->failure.code != ERROR_NONE) {
        *error = file->failure;
    }
    return error_prefix(error, "%s", file->source);
}

struct open_file *open_file_create(const struct prompt_file *file, struct prompt_stream *stream,
                                   struct error *error)
{
    int descriptor = prompt_file_open(file, error);
    if (descriptor < 0) {
        return NULL;
    }

    struct open_file *opened = memory_allocate(1, sizeof *opened);
    opened->format = file->format;
    opened->source = strcmp(file->name, "-") == 0 ? "standard input" : file->name;
    opened->descriptor = descriptor;
    opened->partitions = file->partitions;

    stream->source = opened->source;
    stream->descriptor = descriptor;
    stream->file = NULL;
    stream->partitions = file->partitions;
    stream->header_line = 0;
    stream->column_types = NULL;
    if (open_text(opened, stream, error)) {
        opened->format_state = opened->format->open(stream, error);
    }
    if (!opened->format_state) {
        explain(opened, error);
        open_file_close(opened);
        return NULL;
    }
    return opened;
}

static void add_missing_fields(struct row_draft *draft)
{
    json_t *missing = draft->job.missing_fields;
    draft->job.missing_fields = NULL;

    struct buffer json = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (missing, name, value) {
        buffer_truncate(&json, 0);
        json_append(&json, value);
        row_draft_add_field(draft, name, &json);
    }
    buffer_free(&json);
    json_decref(missing);
}

bool open_file_next(struct open_file *file, struct row_draft *draft, bool *found,
                    struct error *error)
{
    /* Some writers keep a partition's column in the files too, and then that one counts. */
    if (json_object_size(file->partitions) > 0) {
        draft->job.missing_fields = json_copy(file->partitions);
    }

    bool ok = file->format->next(file->format_state, draft, found, error) || explain(file, error);
    if (!ok || !*found) {
        json_object_clear(draft->job.missing_fields);
    }
    add_missing_fields(draft);
    return ok;
}

void open_file_close(struct open_file *file)
{
    if (!file) {
        return;
    }

    if (file->format_state) {
        file->format->close(file->format_state);
    }
    if (file->recoded) {
        fclose(file->recoded);
    }
    if (file->bytes) {
        fclose(file->bytes);
    }
    close(file->descriptor);
    free(file);
}
