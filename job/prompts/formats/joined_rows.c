#include "job/prompts/formats/joined_rows.h"

#include <ctype.h>
#include <string.h>

#include "job/prompts/formats/plain_cells.h"

static struct cell take_line(struct cell *source)
{
    const char *line_feed = memchr(source->text, '\n', source->size);
    struct cell line = {source->text, (size_t)(line_feed - source->text)};
    *source = (struct cell){line_feed + 1, source->size - line.size - 1};
    return line;
}

static bool has_width(struct cell line, struct dialect dialect, size_t column_count)
{
    size_t count = 0;
    size_t filled_count = 0;
    struct cell cell;
    while (plain_cell_next(&line, dialect, &cell)) {
        count++;
        filled_count += cell.size > 0;
        if (count > column_count && cell.size > 0) {
            return false;
        }
    }

    /* "Dear Ann," is not a row with an empty cell. */
    return count >= column_count && (filled_count > 1 || dialect.delimiter == '\t');
}

/* Such as 17, q1 or 2024-05-01. */
static bool is_code(struct cell cell)
{
    bool has_digit = false;
    for (size_t i = 0; i < cell.size; i++) {
        if (cell.text[i] == ' ' || cell.text[i] == '"') {
            return false;
        }
        has_digit = has_digit || isdigit((unsigned char)cell.text[i]);
    }
    return has_digit;
}

/* Rows start alike: not with an indent, nor with prose where the first has an id. */
static bool starts_alike(struct cell first_line, struct cell line, struct dialect dialect)
{
    struct cell expected;
    struct cell found;
    plain_cell_next(&first_line, dialect, &expected);
    plain_cell_next(&line, dialect, &found);
    return is_code(expected) ? is_code(found) : expected.size == 0 || found.size > 0;
}

bool joined_rows_suspected(struct cell source, struct dialect dialect, size_t column_count)
{
    /* Only a writer that quotes its cells doubles a quote. */
    if (memmem(source.text, source.size, "\"\"", 2)) {
        return false;
    }

    struct cell first_line = take_line(&source);
    if (source.size == 0 || column_count < 2 || !has_width(first_line, dialect, column_count)) {
        return false;
    }

    size_t line_count = 0;
    size_t row_count = 0;
    while (source.size > 0) {
        struct cell line = take_line(&source);
        if (cell_trim(line).size > 0) {
            line_count++;
            row_count +=
                has_width(line, dialect, column_count) && starts_alike(first_line, line, dialect);
        }
    }
    return 2 * row_count >= line_count;
}
