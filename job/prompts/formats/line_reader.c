#include "job/prompts/formats/line_reader.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/utf8.h"
#include "job/row.h"

/* Past this, reading stops: the input may never end, or be a small file that expands hugely. */
enum {
    MAX_EXCESS_BYTES = 256 << 20
};

void line_reader_clear(struct line_reader *reader)
{
    if (!reader->too_long) {
        reader->excess_bytes -= size_min(reader->excess_bytes, reader->text.size);
    }
    reader->too_long = false;
    buffer_truncate(&reader->text, 0);
}

bool line_reader_add(struct line_reader *reader, char byte, struct error *error)
{
    if (reader->text.size < PROMPT_ROW_LIMIT_BYTES) {
        buffer_append_byte(&reader->text, byte);
        return true;
    }

    reader->too_long = true;
    return ++reader->excess_bytes <= MAX_EXCESS_BYTES ||
           error_set(error, ERROR_BAD_INPUT,
                     "line %" PRIu64 " has no end within a row's limit of %d MiB, and the file has "
                     "%d MiB past that limit",
                     reader->number, PROMPT_ROW_LIMIT_BYTES >> 20, MAX_EXCESS_BYTES >> 20);
}

static bool read_line(struct line_reader *reader, struct error *error)
{
    line_reader_clear(reader);
    reader->number++;

    int byte = getc_unlocked(reader->file);
    if (byte == '\n' && reader->after_carriage_return) {
        byte = getc_unlocked(reader->file);
    }
    reader->at_end = byte == EOF;

    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = getc_unlocked(reader->file)) {
        if (!line_reader_add(reader, (char)byte, error)) {
            return false;
        }
    }
    reader->after_carriage_return = byte == '\r';

    return !ferror(reader->file) || error_set_errno(error, "line %" PRIu64, reader->number);
}

/* Files that were joined with `cat` have a mark at the start of each part. */
static void drop_byte_order_mark(struct buffer *text)
{
    size_t mark_size = utf8_mark_size(buffer_string(text), text->size);
    if (mark_size > 0) {
        memmove(text->data, text->data + mark_size, text->size - mark_size);
        buffer_truncate(text, text->size - mark_size);
    }
}

bool line_reader_next_any(struct line_reader *reader, struct error *error)
{
    if (!read_line(reader, error)) {
        return false;
    }
    drop_byte_order_mark(&reader->text);

    const char *text = buffer_string(&reader->text);
    if (reader->number == 1 &&
        (strncmp(text, "\xFF\xFE", 2) == 0 || strncmp(text, "\xFE\xFF", 2) == 0)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the file is UTF-16; save it as UTF-8, or give --encoding utf-16");
    }
    return true;
}

bool line_reader_next(struct line_reader *reader, struct error *error)
{
    bool is_blank = false;
    do {
        if (!line_reader_next_any(reader, error)) {
            return false;
        }
        is_blank = strspn(buffer_string(&reader->text), " \t\f") == reader->text.size;
    } while (is_blank && !reader->too_long && !reader->at_end);
    return true;
}

bool line_refuse_size(struct error *error)
{
    return error_set(error, ERROR_BAD_ROW, "the row is longer than the limit of %d MiB",
                     PROMPT_ROW_LIMIT_BYTES >> 20);
}

bool line_check_encoding(const char *text, size_t size, struct error *error)
{
    size_t valid = utf8_valid_prefix(text, strnlen(text, size));
    return valid == size || error_set(error, ERROR_BAD_ROW,
                                      "byte %zu (0x%02X) is not valid in UTF-8 text; save the file "
                                      "as UTF-8, or give --encoding",
                                      valid + 1, (unsigned char)text[valid]);
}
