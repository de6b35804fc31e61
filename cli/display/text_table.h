/* Aligned columns on standard output. The first row holds the titles, and the first column names
 * the rows. Zero-initialised is empty. */
#pragma once

#include <stddef.h>

struct text_table {
    char **cells; /* [rows, columns] */
    size_t cell_count;
    size_t capacity;
    size_t columns;
    size_t name_columns; /* if more than the first name the rows */
};

/* Adds the next cell. Control characters in it are escaped. */
void text_table_add(struct text_table *table, const char *text);

/* The same, and frees the text. */
void text_table_take(struct text_table *table, char *text);

/* Every row must have as many cells as the first. */
void text_table_end_row(struct text_table *table);

/* How wide that many of its first columns are together. */
size_t text_table_width(const struct text_table *table, size_t columns);

/* Prints a blank line and the table, and empties it. Columns that do not fit the terminal, or 100
 * characters without one, continue in another table below. */
void text_table_print(struct text_table *table);

void text_table_free(struct text_table *table);
