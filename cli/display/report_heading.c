#include "cli/display/report_heading.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"
#include "cli/display/terminal.h"
#include "cli/display/text_width.h"

enum {
    MOST_BRIEF_DIFFERENCES = 6,
    LEAST_VALUE_WIDTH = 12,
};

static const char between_jobs[] = " vs ";

static void print_subject(const struct report *report)
{
    if (report->comparison == NULL) {
        if (json_object_get(report->points[0].swept, "model") == NULL) {
            terminal_print_inline("", report->model, ": ");
        }
        return;
    }

    const json_t *jobs = report->comparison->jobs;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        terminal_print_field(i == 0 ? "" : between_jobs, json_array_get(jobs, i), "name", "");
    }
    printf(": ");
}

static void print_difference(const char *key, const json_t *values, bool is_brief)
{
    size_t count = json_array_size(values);
    size_t fixed = strlen("  : ") + strlen(key) + (count - 1) * strlen(between_jobs);
    size_t room = text_page_width() - size_min(fixed, text_page_width());
    size_t width = is_brief ? size_max(room / count, LEAST_VALUE_WIDTH) : SIZE_MAX;

    terminal_print_inline("  ", key, ": ");
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_array_get(values, i);
        char *whole = json_is_null(value) ? memory_copy_string("not set") : json_to_text(value);
        char *shown = text_shorten(whole, width);
        printf("%s%s", i == 0 ? "" : between_jobs, shown);
        free(shown);
        free(whole);
    }
    printf("\n");
}

static size_t print_differences(json_t *differences, bool is_brief)
{
    size_t lines = 0;
    const char *key = NULL;
    json_t *values = NULL;
    json_object_foreach (differences, key, values) {
        if (is_brief && lines == MOST_BRIEF_DIFFERENCES) {
            printf("  and %zu more, which --all shows\n", json_object_size(differences) - lines);
            return lines + 1;
        }
        print_difference(key, values, is_brief);
        lines++;
    }
    return lines;
}

static size_t print_remarks(const struct comparison *comparison)
{
    size_t lines = 0;
    for (size_t i = 0; i < ROW_REMARK_COUNT; i++) {
        if (comparison->remarks[i].count > 0) {
            char *sentence = comparison_describe_rows(&comparison->remarks[i]);
            lines += text_print_wrapped(sentence);
            free(sentence);
        }
    }
    return lines;
}

size_t report_heading_print(const struct report *report, bool is_brief)
{
    const struct comparison *comparison = report->comparison;
    print_subject(report);
    printf("%" PRIu64 " row%s%s, %" PRIu64 " of %" PRIu64 " result%s, %" PRIu64 " failed\n",
           report->rows, report->rows == 1 ? "" : "s", comparison ? " in common" : "", report->done,
           report->total, report->total == 1 ? "" : "s", report->failed);

    size_t lines = 1;
    if (comparison != NULL) {
        lines += print_differences(comparison->differences, is_brief);
        lines += print_remarks(comparison);
    }
    if (report->selection != NULL) {
        printf("The task counts one sample of each prompt, selected by %s.\n", report->selection);
        lines++;
    }
    if (report->done < report->total) {
        printf("%s job is unfinished: %s.\n", comparison ? "A" : "The",
               report->done == 0 ? "there is nothing to measure yet"
                                 : "the results so far may not be typical of it");
        lines++;
    }
    return lines;
}

void report_heading_warn(const struct report *report)
{
    for (size_t i = 0; report->comparison != NULL && i < ROW_REMARK_COUNT; i++) {
        if (report->comparison->remarks[i].count > 0) {
            char *sentence = comparison_describe_rows(&report->comparison->remarks[i]);
            terminal_say("%s", sentence);
            free(sentence);
        }
    }
}
