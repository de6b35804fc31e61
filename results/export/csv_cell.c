#include "results/export/csv_cell.h"

#include <csv.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool is_number(const char *text, size_t size)
{
    char *end = NULL;
    (void)strtod(text, &end);
    return end == text + size && strspn(text, "0123456789+-.eE") == size;
}

static bool is_formula(const char *text, size_t size)
{
    /* Some spreadsheets trim a cell before they look for the equals sign. */
    if (text[strspn(text, " \t\r\n")] == '=') {
        return true;
    }
    return text[0] != '\0' && strchr("+-@\t\r", text[0]) && !is_number(text, size);
}

static void append_quoted(struct buffer *out, const char *text, size_t size)
{
    size_t quoted_size = csv_write(NULL, 0, text, size);
    csv_write(buffer_extend(out, quoted_size), quoted_size, text, size);
}

void csv_cell_append(struct buffer *out, const char *text, size_t size, bool is_guarded)
{
    bool needs_guard = is_guarded && is_formula(text, size);
    if (!needs_guard && strcspn(text, ",;\t\"\r\n ") == size) {
        buffer_append(out, text, size);
        return;
    }
    if (!is_guarded) {
        append_quoted(out, text, size);
        return;
    }

    struct buffer safe = {0};
    buffer_append_string(&safe, needs_guard ? "'" : "");
    for (size_t at = 0; at <= size; at += strlen(text + at) + 1) {
        buffer_append_string(&safe, at > 0 ? "\uFFFD" : "");
        buffer_append_string(&safe, text + at);
    }
    append_quoted(out, safe.data, safe.size);
    buffer_free(&safe);
}
