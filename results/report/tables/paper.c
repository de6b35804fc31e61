#include "results/report/tables/paper.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

static const char *const cost_titles[] = {"tokens in", "tokens out"};

static void append_text(struct buffer *out, const struct markup *markup, const char *text)
{
    struct buffer printable = {0};
    utf8_append_escaped(&printable, text, strlen(text), false);
    for (size_t i = 0; i < printable.size; i++) {
        markup->append_character(out, printable.data + i);
    }
    buffer_free(&printable);
}

static void append_number(struct buffer *out, const struct markup *markup, enum measure_id id,
                          double number)
{
    if (isnan(number)) {
        buffer_append_string(out, markup->absent);
    } else {
        buffer_append_string(out, number < 0 ? markup->minus : "");
        measure_append_number(measure_get(id), fabs(number), out);
    }
}

static void append_estimate(struct buffer *out, const struct markup *markup,
                            const struct report_point *point, enum measure_id id, double best)
{
    const struct report_estimate *estimate = &point->values[id];
    bool is_best = point_table_are_equal(estimate->value, best);
    buffer_append_string(out, is_best ? markup->bold[0] : "");
    append_number(out, markup, id, estimate->value);
    buffer_append_string(out, is_best ? markup->bold[1] : "");
    buffer_append_string(out, point->differences[id].is_marked ? markup->mark : "");

    if (!isnan(estimate->low)) {
        buffer_append_string(out, markup->interval[0]);
        append_number(out, markup, id, estimate->low);
        buffer_append_string(out, ", ");
        append_number(out, markup, id, estimate->high);
        buffer_append_string(out, markup->interval[1]);
    }
}

static void begin_row(const struct point_table *table, const struct markup *markup, size_t row,
                      struct buffer *out)
{
    for (size_t i = 0; i < point_table_name_columns(table); i++) {
        buffer_append_string(out, i == 0 ? markup->row[0] : markup->between_cells);
        append_text(out, markup, point_table_name(table, row, i));
    }
}

size_t paper_number_columns(const struct point_table *table)
{
    return table->measures.count + ARRAY_LENGTH(cost_titles);
}

void paper_append_titles(const struct point_table *table, const struct markup *markup,
                         struct buffer *out)
{
    begin_row(table, markup, 0, out);
    for (size_t i = 0; i < table->measures.count; i++) {
        char *title = point_table_title(table->report, table->measures.ids[i]);
        buffer_append_string(out, markup->between_cells);
        append_text(out, markup, title);
        free(title);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(cost_titles); i++) {
        buffer_append_format(out, "%s%s", markup->between_cells, cost_titles[i]);
    }
    buffer_append_string(out, markup->row[1]);
}

void paper_append_points(const struct point_table *table, const struct markup *markup,
                         struct buffer *out)
{
    const struct report *report = table->report;
    double best[MEASURE_COUNT];
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        best[id] = point_table_best_value(report, id);
    }

    for (size_t place = 0; place < report->point_count; place++) {
        const struct report_point *point = &report->points[place];
        begin_row(table, markup, place + 1, out);
        for (size_t i = 0; i < table->measures.count; i++) {
            enum measure_id id = table->measures.ids[i];
            buffer_append_string(out, markup->between_cells);
            append_estimate(out, markup, point, id, best[id]);
        }

        buffer_append_string(out, markup->between_cells);
        append_number(out, markup, MEASURE_LENGTH, cost_prompt_tokens(&point->cost));
        buffer_append_string(out, markup->between_cells);
        append_number(out, markup, MEASURE_LENGTH, cost_completion_tokens(&point->cost));
        buffer_append_string(out, markup->row[1]);
    }
}

void paper_append_caption(const struct point_table *table, const struct markup *markup,
                          struct buffer *out)
{
    const struct report *report = table->report;
    char *start =
        memory_format("Results on %" PRIu64 " prompt%s%s, with 95%% intervals. Tokens are "
                      "means for a prompt.",
                      report->rows, report->rows == 1 ? "" : "s",
                      report->done < report->total ? " (unfinished)" : "");
    append_text(out, markup, start);
    free(start);

    if (report->selection != NULL) {
        buffer_append_string(out, " The task counts one sample of each prompt, selected by ");
        append_text(out, markup, report->selection);
        buffer_append_byte(out, '.');
    }
    if (report->point_count > 1) {
        buffer_append_format(out, " The best value is in bold, and %s ", markup->mark);
        append_text(out, markup,
                    "marks a difference from the first row, paired by prompt, at the 5% level "
                    "after Holm's correction within the column.");
    }
}
