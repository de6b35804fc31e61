/* Aligned columns on standard output. The first row holds the titles, and the first column names
 * the rows. Zero-initialised is empty. */
#pragma once

#include <stddef.h>

struct text_table {
    char **cells; /* [rows, columns] */
    size_t cell_count;
    size_t capacity;
    size_t columns;
};

/* Adds the next cell. Control characters in it are escaped. */
void text_table_add(struct text_table *table, const char *text);

/* Every row must have as many cells as the first. */
void text_table_end_row(struct text_table *table);

/* Prints a blank line and the table, and empties it. Columns that do not fit the terminal, or 100
 * characters without one, continue in another table below. */
void text_table_print(struct text_table *table);
