#include "job/prompts/formats/joined_rows.h"

#include <ctype.h>
#include <string.h>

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

static bool is_number(struct cell cell)
{
    return strspn(cell.text, "0123456789") == cell.size;
}

static struct cell outer_cell(struct cell line, struct dialect dialect, bool is_last)
{
    struct cell cell;
    bool has_more = plain_cell_next(&line, dialect, &cell);
    while (is_last && has_more) {
        has_more = plain_cell_next(&line, dialect, &cell);
    }
    return cell;
}

/* Two rows have like cells at the end that is away from the quote: both ids, or neither. */
static bool are_alike(struct cell first_line, struct cell line, struct dialect dialect,
                      bool is_strict)
{
    bool is_last = first_line.text[0] == '"';
    struct cell expected = outer_cell(first_line, dialect, is_last);
    struct cell found = outer_cell(line, dialect, is_last);
    if (is_code(expected) || is_code(found)) {
        return is_code(expected) && is_code(found) &&
               (!is_strict || is_number(expected) == is_number(found));
    }
    if (is_strict) {
        return expected.size == found.size && memcmp(expected.text, found.text, found.size) == 0;
    }

    /* A line that starts with a tab is indented. */
    return is_last || expected.size == 0 || found.size > 0;
}

/* If it is strict, all the lines after the first must look like rows, and otherwise half. */
static bool look_like_rows(struct cell first_line, struct cell rest, struct dialect dialect,
                           size_t column_count, bool is_strict)
{
    size_t line_count = 0;
    size_t row_count = 0;
    while (rest.size > 0) {
        struct cell line = take_line(&rest);
        if (cell_trim(line).size > 0) {
            line_count++;
            row_count += has_width(line, dialect, column_count) &&
                         are_alike(first_line, line, dialect, is_strict);
        }
    }
    return has_width(first_line, dialect, column_count) &&
           (is_strict ? row_count : 2 * row_count) >= line_count;
}

bool joined_rows_suspected(bool *has_multiline_cell, struct cell source, struct dialect dialect,
                           size_t column_count)
{
    struct cell rest = source;
    struct cell first_line = take_line(&rest);
    if (rest.size == 0 || column_count < 2) {
        return false;
    }

    /* Only a writer that quotes its cells doubles a quote. */
    bool is_suspected =
        !memmem(source.text, source.size, "\"\"", 2) &&
        look_like_rows(first_line, rest, dialect, column_count, *has_multiline_cell);
    *has_multiline_cell |= !is_suspected;
    return is_suspected;
}
