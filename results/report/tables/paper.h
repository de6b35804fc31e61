/* What the tables for a paper share: their cells and their caption, in any markup. */
#pragma once

#include "results/report/tables/point_table.h"

struct markup {
    /* Appends the first byte of printable `text` so that it stands for itself. */
    void (*append_character)(struct buffer *out, const char *text);

    const char *row[2]; /* what goes before and after */
    const char *bold[2];
    const char *interval[2];
    const char *between_cells;
    const char *mark;
    const char *minus;
    const char *absent;
};

/* The columns after those that name the points. */
size_t paper_number_columns(const struct point_table *table);

void paper_append_titles(const struct point_table *table, const struct markup *markup,
                         struct buffer *out);
void paper_append_points(const struct point_table *table, const struct markup *markup,
                         struct buffer *out);
void paper_append_caption(const struct point_table *table, const struct markup *markup,
                          struct buffer *out);
