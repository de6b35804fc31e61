/* A .json file: an array of rows or, as many data sets have it, JSON Lines. A parser would hold the
 * whole array in memory, so this only finds where each element ends, and reads it as a line. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/lines.h"

struct json_file {
    struct line_reader element;
    bool is_array;
    bool is_closed;
    uint64_t line; /* of the next byte */
    int last_byte;
};

/* Where a byte stands in an element. */
struct nesting {
    size_t depth;
    bool in_string;
    bool is_escaped;
};

static int next_byte(struct json_file *file)
{
    int byte = getc_unlocked(file->element.file);
    file->line += byte == '\r' || (byte == '\n' && file->last_byte != '\r');
    file->last_byte = byte;
    return byte;
}

static int next_byte_after(struct json_file *file, const char *skipped)
{
    int byte = next_byte(file);
    while (byte > 0 && strchr(skipped, byte)) {
        byte = next_byte(file);
    }
    return byte;
}

static bool refuse(const struct json_file *file, const char *cause, struct error *error)
{
    if (ferror(file->element.file)) {
        return error_set_errno(error, "line %" PRIu64, file->line);
    }
    return error_set(error, ERROR_BAD_INPUT, "line %" PRIu64 ": %s", file->element.number, cause);
}

static void follow(struct nesting *nesting, int byte)
{
    if (nesting->in_string) {
        nesting->in_string = nesting->is_escaped || byte != '"';
        nesting->is_escaped = !nesting->is_escaped && byte == '\\';
    } else if (byte == '"') {
        nesting->in_string = true;
    } else if (byte == '{' || byte == '[') {
        nesting->depth++;
    } else if ((byte == '}' || byte == ']') && nesting->depth > 0) {
        nesting->depth--;
    }
}

/* Reads from the element's first byte through the comma or bracket after it. */
static bool read_element(struct json_file *file, int byte, struct error *error)
{
    struct nesting nesting = {0};
    for (; nesting.in_string || nesting.depth > 0 || (byte != ',' && byte != ']');
         byte = next_byte(file)) {
        bool ends_line = byte == '\n' || byte == '\r';
        if (byte == EOF) {
            return refuse(file, "the file ends before the array does; is it cut short?", error);
        }
        if (ends_line && nesting.in_string) {
            return refuse(file, "in the row that starts here, a line ends inside a string", error);
        }

        follow(&nesting, byte);
        if (!line_reader_add(&file->element, (char)(ends_line ? ' ' : byte), error)) {
            return false;
        }
    }
    file->is_closed = byte == ']';
    return true;
}

static bool check_end(struct json_file *file, struct error *error)
{
    int byte = next_byte_after(file, " \t\r\n");
    file->element.number = file->line;
    return (byte == EOF && !ferror(file->element.file)) ||
           refuse(file, "there is more after the array's end", error);
}

static bool next_element(struct json_file *file, struct error *error)
{
    struct line_reader *element = &file->element;
    int byte = file->is_closed ? ']' : next_byte_after(file, " \t\r\n,");
    element->at_end = byte == ']';
    if (element->at_end) {
        return check_end(file, error);
    }

    line_reader_clear(element);
    element->number = file->line;
    if (byte != '"') {
        return read_element(file, byte, error);
    }

    buffer_append_string(&element->text, "{\"prompt\":");
    bool ok = read_element(file, byte, error);
    buffer_append_byte(&element->text, '}');
    return ok;
}

static bool next_line(struct json_file *file, struct error *error)
{
    if (!line_reader_next(&file->element, error)) {
        return false;
    }
    const char *text = buffer_string(&file->element.text);
    bool is_first = file->element.number == file->line;
    return !is_first || text[0] != '{' || text[1 + strspn(text + 1, " \t")] != '\0' ||
           refuse(file,
                  "this is an object over several lines; the file must be an array of rows, or "
                  "have one on each line",
                  error);
}

static bool next_row(void *state, struct row_draft *draft, bool *found, struct error *error)
{
    struct json_file *file = state;
    bool ok = file->is_array ? next_element(file, error) : next_line(file, error);
    *found = ok && !file->element.at_end;
    if (*found) {
        lines_draft_json(&file->element, draft);
    }
    return ok;
}

static void *open_json(struct prompt_stream *stream, struct error *error)
{
    struct json_file *file = memory_allocate(1, sizeof *file);
    file->element.file = stream->file;
    file->line = 1;

    int first = next_byte_after(file, "\xEF\xBB\xBF \t\r\n");
    if (isgraph(first) && first != '[' && first != '{') {
        error_set(error, ERROR_BAD_INPUT,
                  "line %" PRIu64 ": expected the [ of an array of rows, or the { of a row",
                  file->line);
        free(file);
        return NULL;
    }

    file->is_array = first == '[';
    if (!file->is_array) {
        ungetc(first, stream->file);
        file->element.number = file->line - 1;
    }
    return file;
}

static void close_json(void *state)
{
    struct json_file *file = state;
    buffer_free(&file->element.text);
    free(file);
}

const struct prompt_format prompt_format_json = {
    .name = "json", .open = open_json, .next = next_row, .close = close_json};
