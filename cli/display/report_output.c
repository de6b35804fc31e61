#include "cli/display/report_output.h"

#include <stdio.h>

#include "base/memory.h"
#include "cli/display/report_display.h"
#include "cli/display/report_heading.h"
#include "cli/display/report_summary.h"
#include "cli/display/terminal.h"
#include "results/report/report.h"
#include "results/report/tables/formats.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN,
    FORMAT_LATEX,
};

static const char *const format_names[] = {"text", "json", "csv", "markdown", "latex"};

static const struct flag flags[] = {
    {"format", "NAME", "text (the default), json, csv, markdown or latex"},
    {"json", NULL, "the same as --format json"},
    {"measures", "NAMES", "the measures to show, between commas, such as accuracy,diversity"},
    {"all", NULL, "show every measure; as text, also every point, interval and difference"},
    {"html", "FILE", "also write one self-contained page, with charts and rows to browse"},
};

const struct flag_group report_output_flags = FLAG_GROUP("Output", flags);

bool report_output_read_flags(const struct arguments *arguments, struct report_output_options *out,
                              struct error *error)
{
    bool wants_json = arguments_switch(arguments, "json");
    *out = (struct report_output_options){
        .format = wants_json ? FORMAT_JSON : FORMAT_TEXT,
        .is_whole = arguments_switch(arguments, "all"),
    };
    if (!arguments_choice(arguments, "format", format_names, ARRAY_LENGTH(format_names),
                          &out->format, error)) {
        return false;
    }
    if (out->format == FORMAT_JSON) {
        return arguments_refuse(arguments, "measures", "on JSON, which has them all", error) &&
               arguments_refuse(arguments, "all", "on JSON, which has everything", error);
    }

    const char *measures = arguments_text(arguments, "measures");
    return arguments_refuse(arguments, "json", "with another --format", error) &&
           arguments_check_single(arguments, "measures", error) &&
           (measures == NULL || point_table_parse_measures(measures, &out->measures, error));
}

static bool is_summary(const struct report *report, const struct report_output_options *options)
{
    return options->format == FORMAT_TEXT && !options->is_whole && report->point_count > 1 &&
           report->done > 0;
}

static struct point_table_measures choose_measures(const struct report *report,
                                                   const struct report_output_options *options)
{
    if (options->measures.count > 0) {
        return options->measures;
    }

    bool is_for_paper = options->format == FORMAT_MARKDOWN || options->format == FORMAT_LATEX;
    bool is_narrow = is_summary(report, options) || (is_for_paper && !options->is_whole);
    return is_narrow ? point_table_main_measures(report) : point_table_all_measures(report);
}

static void print_file(const struct point_table *table, enum format format)
{
    struct buffer text = {0};
    if (format == FORMAT_JSON) {
        report_append_json(table->report, &text);
        terminal_print_json(text.data);
    } else {
        if (format == FORMAT_CSV) {
            point_table_append_csv(table, &text);
        } else if (format == FORMAT_MARKDOWN) {
            point_table_append_markdown(table, &text);
        } else {
            point_table_append_latex(table, &text);
        }
        fputs(text.data, stdout);
    }
    buffer_free(&text);
}

bool report_output_print(const struct report *report, const struct report_output_options *options,
                         struct error *error)
{
    if (!point_table_check_measures(report, &options->measures, error)) {
        return false;
    }

    struct point_table table = point_table_make(report, choose_measures(report, options));
    if (is_summary(report, options)) {
        report_summary_print(&table, options->measures.count == 0);
    } else if (options->format == FORMAT_TEXT) {
        report_display_print(&table, options->is_whole);
    } else {
        print_file(&table, (enum format)options->format);
        report_heading_warn(report);
    }
    point_table_free(&table);
    return true;
}
