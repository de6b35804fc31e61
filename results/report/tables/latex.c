/* A LaTeX table with the rules of the booktabs package, scaled down if it is wider than the text.
 */
#include <limits.h>

#include "results/report/tables/formats.h"
#include "results/report/tables/paper.h"

/* After the end of a row, "[" and "*" would be taken for its options. The default font has a
 * straight double quote only in its typewriter shape. */
static const char *const spellings[UCHAR_MAX + 1] = {
    ['#'] = "\\#",
    ['$'] = "\\$",
    ['%'] = "\\%",
    ['&'] = "\\&",
    ['_'] = "\\_",
    ['{'] = "\\{",
    ['}'] = "\\}",
    ['['] = "{[}",
    ['*'] = "{*}",
    ['\\'] = "\\textbackslash{}",
    ['~'] = "\\textasciitilde{}",
    ['^'] = "\\textasciicircum{}",
    ['`'] = "\\textasciigrave{}",
    ['<'] = "\\textless{}",
    ['>'] = "\\textgreater{}",
    ['|'] = "\\textbar{}",
    ['"'] = "\\texttt{\\char34}",
};

static void append_character(struct buffer *out, const char *text)
{
    const char *spelling = spellings[(unsigned char)*text];
    if (spelling != NULL) {
        buffer_append_string(out, spelling);
        return;
    }

    bool starts_ligature = text[1] == *text && (*text == '-' || *text == '\'' || *text == ',');
    buffer_append_format(out, "%c%s", *text, starts_ligature ? "{}" : "");
}

static const struct markup latex = {
    .append_character = append_character,
    .row = {"", " \\\\\n"},
    .bold = {"\\textbf{", "}"},
    .interval = {" {\\scriptsize [", "]}"},
    .between_cells = " & ",
    .mark = "$^*$",
    .minus = "$-$",
    .absent = "--",
};

void point_table_append_latex(const struct point_table *table, struct buffer *out)
{
    buffer_append_string(out, "% Needs \\usepackage{booktabs,graphicx}\n"
                              "\\begin{table}\n\\centering\n\\small\n\\caption{");
    paper_append_caption(table, &latex, out);

    buffer_append_string(
        out, "}\n\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
             "\\begin{tabular}{");
    for (size_t i = 0; i < point_table_name_columns(table); i++) {
        buffer_append_byte(out, 'l');
    }
    for (size_t i = 0; i < paper_number_columns(table); i++) {
        buffer_append_byte(out, 'r');
    }

    buffer_append_string(out, "}\n\\toprule\n");
    paper_append_titles(table, &latex, out);
    buffer_append_string(out, "\\midrule\n");
    paper_append_points(table, &latex, out);
    buffer_append_string(out, "\\bottomrule\n\\end{tabular}}\n\\end{table}\n");
}
