/* A row for each point, with numbers as in JSON. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "results/export/csv_cell.h"
#include "results/report/tables/formats.h"

static const char *const measure_columns[] = {
    "", "_low", "_high", "_difference", "_difference_low", "_difference_high", "_marked", "_best",
};

static void append_text(struct buffer *out, const char *text)
{
    csv_cell_append(out, text, strlen(text), true);
}

static void append_number(struct buffer *out, double number)
{
    buffer_append_byte(out, ',');
    if (isfinite(number)) {
        json_append_double(out, number);
    }
}

static void append_estimate(struct buffer *out, const struct report_estimate *estimate)
{
    append_number(out, estimate->value);
    append_number(out, estimate->low);
    append_number(out, estimate->high);
}

/* Their titles if `point` is NULL. */
static void append_axes(struct buffer *out, json_t *axes, const struct report_point *point)
{
    const char *axis = NULL;
    json_t *ignored = NULL;
    json_object_foreach (axes, axis, ignored) {
        char *value = point == NULL ? NULL : point_table_axis_value(point, axis);
        buffer_append_byte(out, ',');
        append_text(out, point == NULL ? axis : value);
        free(value);
    }
}

static void append_titles(struct buffer *out, const struct point_table *table, json_t *axes)
{
    buffer_append_string(out, "point");
    append_axes(out, axes, NULL);
    buffer_append_string(out, ",prompts,count,prompt_tokens,completion_tokens");
    for (size_t i = 0; i < table->measures.count; i++) {
        for (size_t j = 0; j < ARRAY_LENGTH(measure_columns); j++) {
            buffer_append_format(out, ",%s%s", measure_get(table->measures.ids[i])->name,
                                 measure_columns[j]);
        }
    }
    buffer_append_string(out, "\r\n");
}

void point_table_append_csv(const struct point_table *table, struct buffer *out)
{
    const struct report *report = table->report;
    double best[MEASURE_COUNT];
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        best[id] = point_table_best_value(report, id);
    }

    json_t *axes = point_table_axes(report);
    append_titles(out, table, axes);

    for (size_t place = 0; place < report->point_count; place++) {
        const struct report_point *point = &report->points[place];
        append_text(out, point->name);
        append_axes(out, axes, point);
        buffer_append_format(out, ",%" PRIu64 ",%" PRIu64, point->prompts, point->count);
        append_number(out, cost_prompt_tokens(&point->cost));
        append_number(out, cost_completion_tokens(&point->cost));

        for (size_t i = 0; i < table->measures.count; i++) {
            enum measure_id id = table->measures.ids[i];
            append_estimate(out, &point->values[id]);
            append_estimate(out, &point->differences[id]);
            buffer_append_string(out, point->differences[id].is_marked ? ",true" : ",false");
            bool is_best = point_table_are_equal(point->values[id].value, best[id]);
            buffer_append_string(out, is_best ? ",true" : ",false");
        }
        buffer_append_string(out, "\r\n");
    }
    json_decref(axes);
}
