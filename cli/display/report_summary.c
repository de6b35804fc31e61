#include "cli/display/report_summary.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "cli/display/report_heading.h"
#include "cli/display/text_table.h"
#include "cli/display/text_width.h"

enum {
    SCREEN_LINES = 40,
    MOST_POINTS = 20,
    NOTE_LINES = 10, /* kept free for the table's title and for the sentences below it */

    MOST_NAMES_WIDTH = 44,
    LEAST_NAME_WIDTH = 10,
};

struct summary {
    const struct point_table *table;
    size_t measure_count;

    size_t places[MOST_POINTS]; /* of the points that are shown */
    size_t place_count;

    size_t name_width;  /* the most for one cell */
    json_t *long_names; /* the number by which each name that is shortened goes */
};

/* The higher the better; the same for all points if nothing ranks them. */
static double merit(const struct report *report, size_t place)
{
    if (!report->has_best) {
        return 0;
    }

    enum measure_id id = report->best_measure;
    double behind =
        report->points[report->best].values[id].value - report->points[place].values[id].value;
    return isnan(behind) ? -INFINITY : -fabs(behind);
}

/* The first point, which the others are compared with, and the best others, in the job's order. */
static void choose_points(struct summary *summary, size_t room)
{
    const struct report *report = summary->table->report;
    for (size_t place = 0; place < report->point_count && summary->place_count < room; place++) {
        size_t ahead = 0;
        for (size_t other = 1; place > 0 && other < report->point_count && ahead < room; other++) {
            ahead += merit(report, other) > merit(report, place) ||
                     (merit(report, other) == merit(report, place) && other < place);
        }
        if (ahead + 1 < room) {
            summary->places[summary->place_count++] = place;
        }
    }
}

static void add_name(struct summary *summary, struct text_table *text, const char *name)
{
    char *whole = text_shorten(name, SIZE_MAX);
    if (text_width(whole) <= summary->name_width) {
        text_table_take(text, whole);
        return;
    }

    if (json_object_get(summary->long_names, whole) == NULL) {
        json_int_t number = (json_int_t)json_object_size(summary->long_names) + 1;
        json_object_set_new(summary->long_names, whole, json_integer(number));
    }
    long long number = json_integer_value(json_object_get(summary->long_names, whole));
    char *key = memory_format("#%lld ", number);
    char *shortened = text_shorten(whole, summary->name_width - strlen(key));
    text_table_take(text, memory_format("%s%s", key, shortened));
    free(shortened);
    free(key);
    free(whole);
}

static void add_number(struct text_table *text, enum measure_id id, double number,
                       const char *before, const char *after)
{
    struct buffer cell = {0};
    buffer_append_string(&cell, before);
    measure_append_number(measure_get(id), number, &cell);
    buffer_append_string(&cell, after);
    text_table_take(text, buffer_take(&cell));
}

static const char *mark_of(const struct report_point *point, enum measure_id id)
{
    return point->differences[id].is_marked ? "*" : " ";
}

static bool is_rival(const struct report *report, size_t place)
{
    const struct report_point *point = &report->points[place];
    return report->has_best && place != report->best && !point->from_best.is_marked &&
           !isnan(point->values[report->best_measure].value);
}

static void add_leading_measure(struct text_table *text, const struct report *report, size_t place,
                                enum measure_id id)
{
    const struct report_point *point = &report->points[place];
    bool is_ranked = report->has_best && id == report->best_measure;
    const char *rank = place == report->best ? "best " : is_rival(report, place) ? "~ " : "";
    add_number(text, id, point->values[id].value, is_ranked ? rank : "", "");

    struct buffer interval = {0};
    point_table_append_interval(id, &point->values[id], &interval);
    text_table_take(text, buffer_take(&interval));

    double difference = point->differences[id].value;
    if (point_table_are_equal(point->values[id].value + difference, point->values[id].value)) {
        difference = 0;
    }
    add_number(text, id, difference, difference > 0 ? "+" : "", mark_of(point, id));
}

static void add_titles(const struct summary *summary, struct text_table *text)
{
    const struct point_table *table = summary->table;
    for (size_t i = 0; i < text->name_columns; i++) {
        text_table_add(text, point_table_name(table, 0, i));
    }
    for (size_t i = 0; i < summary->measure_count; i++) {
        text_table_take(text, point_table_title(table->report, table->measures.ids[i]));
        if (i == 0) {
            text_table_add(text, "95% interval");
            text_table_add(text, "change");
        }
    }
    text_table_add(text, "tokens in");
    text_table_add(text, "out");
    text_table_end_row(text);
}

static void add_point(struct summary *summary, struct text_table *text, size_t place)
{
    const struct point_table *table = summary->table;
    const struct report_point *point = &table->report->points[place];
    for (size_t i = 0; i < text->name_columns; i++) {
        add_name(summary, text, point_table_name(table, place + 1, i));
    }

    for (size_t i = 0; i < summary->measure_count; i++) {
        enum measure_id id = table->measures.ids[i];
        if (i == 0) {
            add_leading_measure(text, table->report, place, id);
        } else {
            add_number(text, id, point->values[id].value, "", mark_of(point, id));
        }
    }

    add_number(text, MEASURE_LENGTH, cost_prompt_tokens(&point->cost), "", "");
    add_number(text, MEASURE_LENGTH, cost_completion_tokens(&point->cost), "", "");
    text_table_end_row(text);
}

static struct text_table lay_out(struct summary *summary)
{
    json_object_clear(summary->long_names);
    struct text_table text = {.name_columns = point_table_name_columns(summary->table)};
    add_titles(summary, &text);
    for (size_t i = 0; i < summary->place_count; i++) {
        add_point(summary, &text, summary->places[i]);
    }
    return text;
}

/* A measure gives way before the names do, but only once those have no more than their share. */
static struct text_table lay_out_to_fit(struct summary *summary, bool may_drop)
{
    for (;;) {
        struct text_table text = lay_out(summary);
        if (text_table_width(&text, text.columns) <= text_page_width()) {
            return text;
        }

        bool can_shorten = summary->name_width > LEAST_NAME_WIDTH;
        bool are_wide = text_table_width(&text, text.name_columns) > MOST_NAMES_WIDTH;
        if (may_drop && summary->measure_count > 1 && !(are_wide && can_shorten)) {
            summary->measure_count--;
        } else if (can_shorten && (may_drop || are_wide)) {
            summary->name_width--;
        } else {
            return text;
        }
        text_table_free(&text);
    }
}

static void print_long_names(json_t *long_names, size_t room)
{
    const char *name = NULL;
    json_t *number = NULL;
    json_object_foreach (long_names, name, number) {
        if ((size_t)json_integer_value(number) <= room) {
            char *whole = memory_format("#%lld %s", (long long)json_integer_value(number), name);
            char *line = text_shorten(whole, text_page_width());
            printf("%s\n", line);
            free(line);
            free(whole);
        }
    }
}

static void print_best(const struct report *report)
{
    enum measure_id id = report->best_measure;
    const struct report_point *best = &report->points[report->best];
    size_t rivals = 0;
    for (size_t i = 0; i < report->point_count; i++) {
        rivals += is_rival(report, i);
    }

    struct buffer text = {0};
    buffer_append_format(&text, "Best %s: ", measure_get(id)->label);
    measure_append_number(measure_get(id), best->values[id].value, &text);
    buffer_append_string(&text, measure_is_share(measure_get(id)) ? "% " : " ");
    point_table_append_interval(id, &best->values[id], &text);
    buffer_append_format(&text, "%sat %s", isnan(best->values[id].low) ? "" : " ", best->name);
    text_print_wrapped(text.data);
    buffer_free(&text);

    if (rivals == 0) {
        printf("Every other point is clearly behind it.\n");
    } else {
        printf("%zu other point%s (~) cannot be told from it.\n", rivals, rivals == 1 ? "" : "s");
    }
}

static void print_notes(const struct summary *summary)
{
    const struct report *report = summary->table->report;
    printf("\n");
    if (report->has_best) {
        print_best(report);
    }
    if (summary->place_count < report->point_count) {
        printf("Of %zu points, these are the first %s%zu.\n", report->point_count,
               report->has_best ? "and the best other " : "",
               summary->place_count - report->has_best);
    }
    text_print_wrapped("* differs from the first point, paired by prompt, allowing for the number "
                       "of points. Tokens are means for a prompt. --all shows every measure, "
                       "interval and difference.");
}

void report_summary_print(const struct point_table *table, bool may_drop)
{
    struct summary summary = {
        .table = table,
        .measure_count = table->measures.count,
        .name_width = text_page_width(),
        .long_names = json_object(),
    };
    size_t taken = report_heading_print(table->report, true) + NOTE_LINES;
    size_t room = size_max(SCREEN_LINES - size_min(taken, SCREEN_LINES), 2);
    choose_points(&summary, size_min(room, MOST_POINTS));

    struct text_table text = lay_out_to_fit(&summary, may_drop);
    text_table_print(&text);
    print_long_names(summary.long_names, room - summary.place_count);
    print_notes(&summary);
    json_decref(summary.long_names);
}
