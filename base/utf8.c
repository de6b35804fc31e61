#include "base/utf8.h"

#include <assert.h>
#include <string.h>
#include <utf8proc.h>

enum {
    LONGEST_CHARACTER_BYTES = 4
};

size_t utf8_count(const char *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        count += !utf8_is_continuation(bytes[i]);
    }
    return count;
}

int32_t utf8_next(const char *text, size_t *offset)
{
    int32_t code_point = 0;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text + *offset, -1, &code_point);
    assert(size > 0);

    *offset += (size_t)size;
    return code_point;
}

int32_t utf8_previous(const char *text, size_t *offset)
{
    do {
        assert(*offset > 0);
        (*offset)--;
    } while (utf8_is_continuation(text[*offset]));

    size_t start = *offset;
    return utf8_next(text, &start);
}

void utf8_append_character(struct buffer *out, int32_t code_point)
{
    uint8_t bytes[LONGEST_CHARACTER_BYTES];
    buffer_append(out, bytes, (size_t)utf8proc_encode_char(code_point, bytes));
}

/* The length of the character at `bytes`, or 0 when it is ill-formed. */
static size_t character_length(const char *bytes, size_t size)
{
    utf8proc_int32_t code_point = 0;
    utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)bytes, (utf8proc_ssize_t)size, &code_point);
    return length > 0 ? (size_t)length : 0;
}

size_t utf8_valid_prefix(const char *bytes, size_t size)
{
    size_t valid = 0;
    while (valid < size) {
        size_t length = character_length(bytes + valid, size - valid);
        if (length == 0) {
            break;
        }
        valid += length;
    }
    return valid;
}

bool utf8_is_valid(const char *bytes, size_t size)
{
    return utf8_valid_prefix(bytes, size) == size;
}

/* Whether continuation bytes could complete these into a longer character. */
static bool is_unfinished_character(const char *bytes, size_t size)
{
    char completed[LONGEST_CHARACTER_BYTES] = {'\x80', '\x80', '\x80', '\x80'};
    memcpy(completed, bytes, size);
    return character_length(completed, sizeof completed) > size;
}

static size_t ill_formed_length(const char *bytes, size_t size)
{
    size_t length = 1;
    while (length < size && length + 1 < LONGEST_CHARACTER_BYTES &&
           is_unfinished_character(bytes, length + 1)) {
        length++;
    }
    return length;
}

void utf8_append_repaired(struct buffer *out, const char *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t valid = utf8_valid_prefix(bytes + done, size - done);
        buffer_append(out, bytes + done, valid);
        done += valid;

        if (done < size) {
            buffer_append_string(out, "\xEF\xBF\xBD");
            done += ill_formed_length(bytes + done, size - done);
        }
    }
}

void utf8_append_escaped(struct buffer *out, const char *bytes, size_t size, bool keeps_layout)
{
    struct buffer valid = {0};
    utf8_append_repaired(&valid, bytes, size);

    for (size_t end = 0; end < valid.size;) {
        size_t start = end;
        int32_t character = utf8_next(valid.data, &end);
        bool is_layout = character == '\n' || character == '\t';

        if (utf8proc_category(character) != UTF8PROC_CATEGORY_CC || (is_layout && keeps_layout)) {
            buffer_append(out, valid.data + start, end - start);
        } else if (is_layout) {
            buffer_append_string(out, character == '\n' ? "\\n" : "\\t");
        } else {
            buffer_append_format(out, "\\x%02x", (unsigned)character);
        }
    }
    buffer_free(&valid);
}

size_t utf8_mark_size(const char *bytes, size_t size)
{
    static const char mark[] = "\xEF\xBB\xBF";
    size_t mark_size = strlen(mark);
    return size >= mark_size && memcmp(bytes, mark, mark_size) == 0 ? mark_size : 0;
}
