#include "job/prompts/open_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "job/prompts/files/decompressor.h"
#include "job/prompts/files/recoder.h"

struct open_file {
    const struct prompt_format *format;
    void *format_state;
    const char *source;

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

    stream->source = opened->source;
    stream->descriptor = descriptor;
    stream->file = NULL;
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

bool open_file_next(struct open_file *file, struct row_draft *draft, bool *found,
                    struct error *error)
{
    return file->format->next(file->format_state, draft, found, error) || explain(file, error);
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
