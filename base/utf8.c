#include "base/utf8.h"

#include <stdbool.h>
#include <string.h>
#include <utf8proc.h>

enum {
    LONGEST_CHARACTER_BYTES = 4
};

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

size_t utf8_mark_size(const char *bytes, size_t size)
{
    static const char mark[] = "\xEF\xBB\xBF";
    size_t mark_size = strlen(mark);
    return size >= mark_size && memcmp(bytes, mark, mark_size) == 0 ? mark_size : 0;
}
