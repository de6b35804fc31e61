/* The formats with one row a line: JSON Lines, and plain text, in which a line is a prompt with any
 * spaces at its ends. A file without an extension is one of the two, as its first line shows. */
#include "job/prompts/formats/lines.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/jsonl.h"
#include "job/prompts/formats/text_check.h"

struct line_file {
    struct line_reader lines;
    bool is_json;
    bool detects_json; /* until the first line has set `is_json` */
    bool checks_text;  /* the user did not say that it is text, so it may be something else */
    struct text_check text_check;
};

static void *open_lines(struct prompt_stream *stream, struct error *error)
{
    (void)error;
    struct line_file *file = memory_allocate(1, sizeof *file);
    file->lines.file = stream->file;
    file->checks_text = !stream->spec->prompts_format && !stream->spec->is_version_1;
    return file;
}

static void close_lines(void *state)
{
    struct line_file *file = state;
    buffer_free(&file->lines.text);
    free(file);
}

/* Even a broken object, or Python's, but not "{name} is". */
static bool opens_object(const char *line)
{
    const char *brace = line + strspn(line, " \t");
    return *brace == '{' && strchr("\"'}", brace[1 + strspn(brace + 1, " \t")]);
}

/* False if it has failed already. */
static bool begin_row(const struct line_reader *lines, struct row_draft *draft)
{
    struct error cause;
    row_draft_begin(draft, lines->number);
    bool ok = lines->too_long ? line_refuse_size(&cause)
                              : line_check_encoding(lines->text.data, lines->text.size, &cause);
    if (!ok) {
        row_draft_fail(draft, &cause);
    }
    return ok;
}

void lines_draft_json(const struct line_reader *lines, struct row_draft *draft)
{
    struct error cause;
    if (begin_row(lines, draft) && !jsonl_read_row(&lines->text, draft, &cause)) {
        row_draft_fail(draft, &cause);
    }
}

static bool next_row(void *state, struct row_draft *draft, bool *found, struct error *error)
{
    struct line_file *file = state;
    const struct buffer *line = &file->lines.text;
    bool ok = line_reader_next(&file->lines, error);
    *found = ok && !file->lines.at_end;
    if (!*found) {
        return ok;
    }

    if (file->detects_json) {
        file->is_json = opens_object(line->data);
        file->detects_json = false;
    }
    if (!file->is_json && file->checks_text &&
        !text_check_line(&file->text_check, &file->lines, error)) {
        return false;
    }

    if (file->is_json) {
        lines_draft_json(&file->lines, draft);
    } else if (begin_row(&file->lines, draft)) {
        row_draft_set_prompt(draft, line->data, line->size);
    }
    return true;
}

static void *open_jsonl(struct prompt_stream *stream, struct error *error)
{
    struct line_file *file = open_lines(stream, error);
    file->is_json = true;
    return file;
}

static void *open_detected(struct prompt_stream *stream, struct error *error)
{
    struct line_file *file = open_lines(stream, error);
    file->detects_json = true;
    return file;
}

const struct prompt_format prompt_format_jsonl = {.name = "jsonl",
                                                  .other_extension = "ndjson",
                                                  .open = open_jsonl,
                                                  .next = next_row,
                                                  .close = close_lines};
const struct prompt_format prompt_format_text = {
    .name = "txt", .open = open_lines, .next = next_row, .close = close_lines};
const struct prompt_format prompt_format_detected = {
    .open = open_detected, .next = next_row, .close = close_lines};
