#include "cli/display/text_table.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "cli/display/text_width.h"

enum {
    COLUMN_GAP = 2
};

void text_table_add(struct text_table *table, const char *text)
{
    struct buffer cell = {0};
    utf8_append_escaped(&cell, text, strlen(text), false);
    table->cells =
        memory_grow(table->cells, &table->capacity, table->cell_count + 1, sizeof *table->cells);
    table->cells[table->cell_count++] = buffer_take(&cell);
}

void text_table_take(struct text_table *table, char *text)
{
    text_table_add(table, text);
    free(text);
}

void text_table_end_row(struct text_table *table)
{
    if (table->columns == 0) {
        table->columns = table->cell_count;
    }
    assert(table->columns > 0 && table->cell_count % table->columns == 0);
}

static size_t column_width(const struct text_table *table, size_t column)
{
    size_t width = 0;
    for (size_t i = column; i < table->cell_count; i += table->columns) {
        width = size_max(width, text_width(table->cells[i]));
    }
    return width;
}

size_t text_table_width(const struct text_table *table, size_t columns)
{
    size_t width = 0;
    for (size_t i = 0; i < columns; i++) {
        width += (i == 0 ? 0 : COLUMN_GAP) + column_width(table, i);
    }
    return width;
}

static size_t name_columns(const struct text_table *table)
{
    return size_max(table->name_columns, 1);
}

/* The names, to the left, and the columns from `begin` to `end`, to the right. */
static void print_columns(const struct text_table *table, const size_t *widths, size_t begin,
                          size_t end)
{
    printf("\n");
    for (size_t first = 0; first < table->cell_count; first += table->columns) {
        char *const *row = table->cells + first;
        for (size_t i = 0; i < name_columns(table); i++) {
            printf("%*s%s%*s", i == 0 ? 0 : COLUMN_GAP, "", row[i],
                   (int)(widths[i] - text_width(row[i])), "");
        }
        for (size_t i = begin; i < end; i++) {
            printf("%*s%s", (int)(COLUMN_GAP + widths[i] - text_width(row[i])), "", row[i]);
        }
        printf("\n");
    }
}

void text_table_print(struct text_table *table)
{
    assert(table->columns > 0);
    size_t *widths = memory_allocate(table->columns, sizeof *widths);
    for (size_t i = 0; i < table->columns; i++) {
        widths[i] = column_width(table, i);
    }

    size_t room = text_page_width();
    for (size_t begin = name_columns(table); begin < table->columns;) {
        size_t end = begin + 1;
        size_t used = text_table_width(table, name_columns(table)) + COLUMN_GAP + widths[begin];
        while (end < table->columns && used + COLUMN_GAP + widths[end] <= room) {
            used += COLUMN_GAP + widths[end++];
        }
        print_columns(table, widths, begin, end);
        begin = end;
    }

    free(widths);
    text_table_free(table);
}

void text_table_free(struct text_table *table)
{
    for (size_t i = 0; i < table->cell_count; i++) {
        free(table->cells[i]);
    }
    free(table->cells);
    *table = (struct text_table){0};
}
