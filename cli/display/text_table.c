#include "cli/display/text_table.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"

enum {
    COLUMN_GAP = 2,
    DEFAULT_WIDTH = 100,
};

void text_table_add(struct text_table *table, const char *text)
{
    struct buffer cell = {0};
    utf8_append_escaped(&cell, text, strlen(text), false);
    table->cells =
        memory_grow(table->cells, &table->capacity, table->cell_count + 1, sizeof *table->cells);
    table->cells[table->cell_count++] = buffer_take(&cell);
}

void text_table_end_row(struct text_table *table)
{
    if (table->columns == 0) {
        table->columns = table->cell_count;
    }
    assert(table->columns > 0 && table->cell_count % table->columns == 0);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (size_t offset = 0; text[offset] != '\0';) {
        width += (size_t)utf8proc_charwidth(utf8_next(text, &offset));
    }
    return width;
}

static size_t page_width(void)
{
    struct winsize window = {0};
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return is_known ? window.ws_col : DEFAULT_WIDTH;
}

/* The first column, to the left, and those from `begin` to `end`, to the right. */
static void print_columns(const struct text_table *table, const size_t *widths, size_t begin,
                          size_t end)
{
    printf("\n");
    for (size_t first = 0; first < table->cell_count; first += table->columns) {
        char *const *row = table->cells + first;
        printf("%s%*s", row[0], (int)(widths[0] - width_of(row[0])), "");
        for (size_t i = begin; i < end; i++) {
            printf("%*s%s", (int)(COLUMN_GAP + widths[i] - width_of(row[i])), "", row[i]);
        }
        printf("\n");
    }
}

void text_table_print(struct text_table *table)
{
    assert(table->columns > 0);
    size_t *widths = memory_allocate(table->columns, sizeof *widths);
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->columns;
        widths[column] = size_max(widths[column], width_of(table->cells[i]));
    }

    size_t room = page_width();
    for (size_t begin = 1; begin < table->columns;) {
        size_t end = begin + 1;
        size_t used = widths[0] + COLUMN_GAP + widths[begin];
        while (end < table->columns && used + COLUMN_GAP + widths[end] <= room) {
            used += COLUMN_GAP + widths[end++];
        }
        print_columns(table, widths, begin, end);
        begin = end;
    }

    for (size_t i = 0; i < table->cell_count; i++) {
        free(table->cells[i]);
    }
    free(table->cells);
    free(widths);
    *table = (struct text_table){0};
}
