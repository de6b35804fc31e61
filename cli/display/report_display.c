#include "cli/display/report_display.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/display/terminal.h"
#include "cli/display/text_table.h"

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
    buffer_append_string(out, estimate->low > 0 || estimate->high < 0 ? "* " : "");
    buffer_append_string(out, estimate->value > 0 ? "+" : "");
    measure_append_number(measure, estimate->value, out);
    if (!isnan(estimate->low)) {
        buffer_append_byte(out, ' ');
        format_interval(measure, estimate, out);
    }
}

static void add_owned(struct text_table *table, char *text)
{
    text_table_add(table, text);
    free(text);
}

static void add_count(struct text_table *table, uint64_t count)
{
    add_owned(table, memory_format("%" PRIu64, count));
}

static void add_title(struct text_table *table, enum measure_id id)
{
    const struct measure *measure = measure_get(id);
    add_owned(table, memory_format("%s%s", measure->label, measure_is_share(measure) ? " %" : ""));
}

static void add_estimate(struct text_table *table, const struct report_estimate *estimates,
                         enum measure_id id, cell_format *format)
{
    struct buffer cell = {0};
    format(measure_get(id), &estimates[id], &cell);
    add_owned(table, buffer_take(&cell));
}

static bool is_shown(const struct report *report, enum measure_id id)
{
    return report->has_measure[id] && (id != MEASURE_FAILURES || report->failed > 0);
}

/* Ends a row with a cell for each measure, or with their titles if `estimates` is NULL. */
static void end_row(struct text_table *table, const struct report *report,
                    const struct report_estimate *estimates, cell_format *format)
{
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        if (is_shown(report, id) && estimates == NULL) {
            add_title(table, id);
        } else if (is_shown(report, id)) {
            add_estimate(table, estimates, id, format);
        }
    }
    text_table_end_row(table);
}

static void print_job(const struct report *report)
{
    terminal_print_inline("", report->model, ": ");
    printf("%" PRIu64 " row%s, %" PRIu64 " of %" PRIu64 " result%s, %" PRIu64 " failed\n",
           report->rows, report->rows == 1 ? "" : "s", report->done, report->total,
           report->total == 1 ? "" : "s", report->failed);
    if (report->done < report->total) {
        printf("The job is unfinished: %s.\n", report->done == 0
                                                   ? "there is nothing to measure yet"
                                                   : "the results so far may not be typical of it");
    }
}

/* A lone point reads better with the measures as rows. */
static void print_only_point(const struct report *report)
{
    static const char *const titles[] = {"measure", "value", "95% interval", "references",
                                         "95% interval"};
    bool has_references = report->reference_count > 0;

    struct text_table table = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(titles) - (has_references ? 0 : 2); i++) {
        text_table_add(&table, titles[i]);
    }
    text_table_end_row(&table);

    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        if (!is_shown(report, id)) {
            continue;
        }
        add_title(&table, id);
        add_estimate(&table, report->points[0].values, id, format_value);
        add_estimate(&table, report->points[0].values, id, format_interval);
        if (has_references) {
            add_estimate(&table, report->references, id, format_value);
            add_estimate(&table, report->references, id, format_interval);
        }
        text_table_end_row(&table);
    }
    text_table_print(&table);
}

/* A row for each point and one for the references: their counts and values, or their intervals. */
static void print_points(const struct report *report, cell_format *format)
{
    bool has_counts = format == format_value;
    struct text_table table = {0};
    text_table_add(&table, "point");
    if (has_counts) {
        text_table_add(&table, "count");
    }
    end_row(&table, report, NULL, format);

    for (size_t i = 0; i < report->point_count + (report->reference_count > 0); i++) {
        const struct report_point *point = i < report->point_count ? &report->points[i] : NULL;
        text_table_add(&table, point ? point->name : "(references)");
        if (has_counts) {
            add_count(&table, point ? point->count : report->reference_count);
        }
        end_row(&table, report, point ? point->values : report->references, format);
    }
    text_table_print(&table);
}

static void print_intervals(const struct report *report)
{
    printf("\n95%% intervals, clustered by prompt\n");

    struct report sampled = *report;
    sampled.has_measure[MEASURE_SPEED] = false;
    print_points(&sampled, format_interval);
}

static void print_differences(const struct report *report)
{
    terminal_print_inline("\nDifferences from ", report->points[0].name,
                          ", paired by prompt; * marks a 95% interval that excludes 0\n");

    /* What the first point lacks cannot be compared with it. */
    struct report compared = *report;
    for (size_t id = 0; id < MEASURE_COUNT; id++) {
        compared.has_measure[id] = !isnan(report->points[0].values[id].value);
    }

    struct text_table table = {0};
    text_table_add(&table, "point");
    end_row(&table, &compared, NULL, format_difference);

    for (size_t i = 1; i < report->point_count; i++) {
        text_table_add(&table, report->points[i].name);
        end_row(&table, &compared, report->points[i].differences, format_difference);
    }
    text_table_print(&table);
}

static void print_confusion(const struct report *report, const struct report_point *point)
{
    terminal_print_inline("\nConfusion at ", point->name, ": references down, outputs across\n");

    struct text_table table = {0};
    text_table_add(&table, "");
    for (size_t i = 0; i < report->label_count; i++) {
        add_owned(&table, memory_format("\"%s\"", report->labels[i]));
    }
    text_table_add(&table, "other");
    text_table_end_row(&table);

    for (size_t expected = 0; expected < report->label_count; expected++) {
        add_owned(&table, memory_format("\"%s\"", report->labels[expected]));
        for (size_t given = 0; given <= report->label_count; given++) {
            add_count(&table, point->confusion[expected][given]);
        }
        text_table_end_row(&table);
    }
    text_table_print(&table);
}

void report_display_print(const struct report *report)
{
    print_job(report);
    if (report->done == 0) {
        return;
    }

    if (report->point_count == 1) {
        print_only_point(report);
    } else {
        print_points(report, format_value);
        if (report->rows > 1) {
            print_intervals(report);
        }
        if (report->points[0].count > 0) {
            print_differences(report);
        }
    }

    for (size_t i = 0; report->label_count > 0 && i < report->point_count; i++) {
        print_confusion(report, &report->points[i]);
    }
}
