#include "cli/display/report_display.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/display/report_heading.h"
#include "cli/display/terminal.h"
#include "cli/display/text_table.h"

enum {
    MOST_TABLE_LINES = 30 /* of a lone point, so that it fits a screen */
};

/* What a cell shows of an estimate. */
typedef void cell_format(const struct measure *measure, const struct report_estimate *estimate,
                         struct buffer *out);

static void format_value(const struct measure *measure, const struct report_estimate *estimate,
                         struct buffer *out)
{
    measure_append_number(measure, estimate->value, out);
}

static void format_interval(const struct measure *measure, const struct report_estimate *estimate,
                            struct buffer *out)
{
    if (isnan(estimate->low)) {
        buffer_append_byte(out, '-');
        return;
    }

    buffer_append_byte(out, '[');
    measure_append_number(measure, estimate->low, out);
    buffer_append_string(out, ", ");
    measure_append_number(measure, estimate->high, out);
    buffer_append_byte(out, ']');
}

static void format_difference(const struct measure *measure, const struct report_estimate *estimate,
                              struct buffer *out)
{
    buffer_append_string(out, estimate->is_marked ? "* " : "");
    buffer_append_string(out, estimate->value > 0 ? "+" : "");
    measure_append_number(measure, estimate->value, out);
    if (!isnan(estimate->low)) {
        buffer_append_byte(out, ' ');
        format_interval(measure, estimate, out);
    }
}

static void add_count(struct text_table *table, uint64_t count)
{
    text_table_take(table, memory_format("%" PRIu64, count));
}

static void add_estimate(struct text_table *table, const struct report_estimate *estimates,
                         enum measure_id id, cell_format *format)
{
    struct buffer cell = {0};
    format(measure_get(id), &estimates[id], &cell);
    text_table_take(table, buffer_take(&cell));
}

/* Ends a row with a cell for each measure, or with their titles if `estimates` is NULL. */
static void end_row(struct text_table *text, const struct point_table *table,
                    const struct report_estimate *estimates, cell_format *format)
{
    for (size_t i = 0; i < table->measures.count; i++) {
        enum measure_id id = table->measures.ids[i];
        if (estimates == NULL) {
            text_table_take(text, point_table_title(table->report, id));
        } else {
            add_estimate(text, estimates, id, format);
        }
    }
    text_table_end_row(text);
}

static char *format_tokens(double count)
{
    struct buffer text = {0};
    measure_append_number(measure_get(MEASURE_LENGTH), count, &text);
    return buffer_take(&text);
}

/* A lone point reads better with the measures as rows. */
static void print_only_point(const struct point_table *table)
{
    static const char *const titles[] = {"measure", "value", "95% interval", "references",
                                         "95% interval"};
    const struct report *report = table->report;
    bool has_references = report->reference_count > 0;

    struct text_table text = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(titles) - (has_references ? 0 : 2); i++) {
        text_table_add(&text, titles[i]);
    }
    text_table_end_row(&text);

    for (size_t i = 0; i < table->measures.count; i++) {
        enum measure_id id = table->measures.ids[i];
        text_table_take(&text, point_table_title(report, id));
        add_estimate(&text, report->points[0].values, id, format_value);
        add_estimate(&text, report->points[0].values, id, format_interval);
        if (has_references) {
            add_estimate(&text, report->references, id, format_value);
            add_estimate(&text, report->references, id, format_interval);
        }
        text_table_end_row(&text);
    }
    text_table_print(&text);

    const struct cost *cost = &report->points[0].cost;
    if (cost->runs > 0) {
        printf("\nA prompt costs %.1f tokens in and %.1f out.\n", cost_prompt_tokens(cost),
               cost_completion_tokens(cost));
    }
}

/* A row for each point and one for the references: their counts and values, or their intervals. */
static void print_points(const struct point_table *table, cell_format *format)
{
    const struct report *report = table->report;
    bool has_counts = format == format_value;
    struct text_table text = {0};
    text_table_add(&text, "point");
    if (has_counts) {
        text_table_add(&text, "count");
        text_table_add(&text, "tokens in");
        text_table_add(&text, "out");
    }
    end_row(&text, table, NULL, format);

    for (size_t i = 0; i < report->point_count + (report->reference_count > 0); i++) {
        const struct report_point *point = i < report->point_count ? &report->points[i] : NULL;
        text_table_add(&text, point ? point->name : "(references)");
        if (has_counts) {
            add_count(&text, point ? point->count : report->reference_count);
            text_table_take(&text, format_tokens(point ? cost_prompt_tokens(&point->cost) : NAN));
            text_table_take(&text,
                            format_tokens(point ? cost_completion_tokens(&point->cost) : NAN));
        }
        end_row(&text, table, point ? point->values : report->references, format);
    }
    text_table_print(&text);
}

static void print_intervals(const struct point_table *table)
{
    struct point_table sampled = *table;
    sampled.measures.count = 0;
    for (size_t i = 0; i < table->measures.count; i++) {
        if (table->measures.ids[i] != MEASURE_SPEED) {
            sampled.measures.ids[sampled.measures.count++] = table->measures.ids[i];
        }
    }

    printf("\n95%% intervals, clustered by prompt\n");
    print_points(&sampled, format_interval);
}

static void print_differences(const struct point_table *table)
{
    const struct report *report = table->report;
    terminal_print_inline("\nDifferences from ", report->points[0].name, ", paired by prompt\n");
    printf("* marks one that is clear, allowing for the number of points\n");

    /* What the first point lacks cannot be compared with it. */
    struct point_table compared = *table;
    compared.measures.count = 0;
    for (size_t i = 0; i < table->measures.count; i++) {
        if (!isnan(report->points[0].values[table->measures.ids[i]].value)) {
            compared.measures.ids[compared.measures.count++] = table->measures.ids[i];
        }
    }

    struct text_table text = {0};
    text_table_add(&text, "point");
    end_row(&text, &compared, NULL, format_difference);

    for (size_t i = 1; i < report->point_count; i++) {
        text_table_add(&text, report->points[i].name);
        end_row(&text, &compared, report->points[i].differences, format_difference);
    }
    text_table_print(&text);
}

static void print_confusion(const struct report *report, const struct report_point *point)
{
    terminal_print_inline("\nConfusion at ", point->name, ": references down, outputs across\n");

    struct text_table table = {0};
    text_table_add(&table, "");
    for (size_t i = 0; i < report->label_count; i++) {
        text_table_take(&table, memory_format("\"%s\"", report->labels[i]));
    }
    text_table_add(&table, "other");
    text_table_end_row(&table);

    for (size_t expected = 0; expected < report->label_count; expected++) {
        text_table_take(&table, memory_format("\"%s\"", report->labels[expected]));
        for (size_t given = 0; given <= report->label_count; given++) {
            add_count(&table, point->confusion[expected][given]);
        }
        text_table_end_row(&table);
    }
    text_table_print(&table);
}

void report_display_print(const struct point_table *table, bool is_whole)
{
    const struct report *report = table->report;
    report_heading_print(report, false);
    if (report->done == 0) {
        return;
    }

    if (report->point_count == 1) {
        print_only_point(table);
    } else {
        print_points(table, format_value);
        if (report->rows > 1) {
            print_intervals(table);
        }
        if (report->points[0].count > 0) {
            print_differences(table);
        }
    }

    if (!is_whole && report->label_count > 0 &&
        table->measures.count + report->label_count > MOST_TABLE_LINES) {
        printf("--all adds the confusion table.\n");
        return;
    }
    for (size_t i = 0; report->label_count > 0 && i < report->point_count; i++) {
        print_confusion(report, &report->points[i]);
    }
}
