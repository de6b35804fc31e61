/* A table of GitHub's Markdown, with its caption below. */
#include <string.h>

#include "results/report/tables/formats.h"
#include "results/report/tables/paper.h"

/* Besides CommonMark's own signs, those of formulas, emoji, citations and bare links. */
static void append_character(struct buffer *out, const char *text)
{
    bool ends_www = out->size >= 3 && strcmp(out->data + out->size - 3, "www") == 0;
    if (strchr("\\`*_[]<>|&~^$#:@", *text) != NULL || (*text == '.' && ends_www)) {
        buffer_append_byte(out, '\\');
    }
    buffer_append_byte(out, *text);
}

static const struct markup markdown = {
    .append_character = append_character,
    .row = {"| ", " |\n"},
    .bold = {"**", "**"},
    .interval = {" [", "]"},
    .between_cells = " | ",
    .mark = "\\*",
    .minus = "-",
    .absent = "-",
};

void point_table_append_markdown(const struct point_table *table, struct buffer *out)
{
    paper_append_titles(table, &markdown, out);
    for (size_t i = 0; i < point_table_name_columns(table); i++) {
        buffer_append_string(out, "|---");
    }
    for (size_t i = 0; i < paper_number_columns(table); i++) {
        buffer_append_string(out, "|--:");
    }
    buffer_append_string(out, "|\n");
    paper_append_points(table, &markdown, out);

    buffer_append_byte(out, '\n');
    paper_append_caption(table, &markdown, out);
    buffer_append_byte(out, '\n');
}
