#include "results/report/tables/point_table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "job/points/point_name.h"

enum {
    MOST_MAIN_MEASURES = 4,
    MOST_AXIS_COLUMNS = 4,
};

static const double ROUNDING = 1e-10;

/* In order of preference, after the one that ranks the points. */
static const enum measure_id main_measures[] = {
    MEASURE_ACCURACY,   MEASURE_SCORE,         MEASURE_JUDGE_PERPLEXITY, MEASURE_FAILURES,
    MEASURE_UNANSWERED, MEASURE_MAJORITY,      MEASURE_PASS_AT_K,        MEASURE_MACRO_F1,
    MEASURE_TOKEN_F1,   MEASURE_CHRF,          MEASURE_PERPLEXITY,       MEASURE_DIVERSITY,
    MEASURE_REP_4,      MEASURE_FINISH_LENGTH, MEASURE_DISTINCT_2,
};

/* These describe texts without judging them. Text that loops has the lowest perplexity. */
static const enum measure_id neutral_measures[] = {
    MEASURE_LENGTH,      MEASURE_WORDS,         MEASURE_REASONING,
    MEASURE_FINISH_STOP, MEASURE_FINISH_LENGTH, MEASURE_PERPLEXITY,
    MEASURE_ZIPF,        MEASURE_SPEED,         MEASURE_PROMPT_PERPLEXITY,
};

static bool is_among(enum measure_id id, const enum measure_id *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ids[i] == id) {
            return true;
        }
    }
    return false;
}

static void add_measure(struct point_table_measures *measures, enum measure_id id)
{
    if (!is_among(id, measures->ids, measures->count)) {
        measures->ids[measures->count++] = id;
    }
}

static bool add_named(struct point_table_measures *measures, const char *name, struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        if (strcmp(measure_get(id)->name, name) == 0) {
            add_measure(measures, id);
            return true;
        }
        suggest_offer(&suggestion, measure_get(id)->name);
    }
    return suggest_fail(&suggestion, "measure", ERROR_BAD_INPUT, error);
}

bool point_table_parse_measures(const char *text, struct point_table_measures *out,
                                struct error *error)
{
    char *copy = memory_copy_string(text);
    bool ok = true;
    for (char *rest = copy; ok && rest != NULL;) {
        rest += strspn(rest, " ");
        ok = add_named(out, strsep(&rest, ","), error);
    }
    free(copy);
    return ok;
}

bool point_table_check_measures(const struct report *report,
                                const struct point_table_measures *measures, struct error *error)
{
    for (size_t i = 0; i < measures->count; i++) {
        if (!report->has_measure[measures->ids[i]]) {
            return error_set(error, ERROR_BAD_INPUT, "no point has the measure %s",
                             measure_get(measures->ids[i])->name);
        }
    }
    return true;
}

struct point_table_measures point_table_all_measures(const struct report *report)
{
    struct point_table_measures measures = {0};
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        if (report->has_measure[id] && (id != MEASURE_FAILURES || report->failed > 0)) {
            add_measure(&measures, id);
        }
    }
    return measures;
}

bool point_table_are_equal(double one, double other)
{
    return fabs(one - other) <= ROUNDING * fmax(fabs(one), fabs(other));
}

static bool varies(const struct report *report, enum measure_id id)
{
    double least = NAN;
    double most = NAN;
    for (size_t i = 0; i < report->point_count; i++) {
        least = fmin(least, report->points[i].values[id].value);
        most = fmax(most, report->points[i].values[id].value);
    }
    return least < most && !point_table_are_equal(least, most);
}

static void add_main_measures(const struct report *report, bool must_vary,
                              struct point_table_measures *measures)
{
    struct point_table_measures all = point_table_all_measures(report);
    for (size_t i = 0; i < ARRAY_LENGTH(main_measures); i++) {
        enum measure_id id = main_measures[i];
        if (measures->count < MOST_MAIN_MEASURES && is_among(id, all.ids, all.count) &&
            (!must_vary || varies(report, id))) {
            add_measure(measures, id);
        }
    }
}

struct point_table_measures point_table_main_measures(const struct report *report)
{
    struct point_table_measures measures = {0};
    if (report->has_best) {
        add_measure(&measures, report->best_measure);
    }

    add_main_measures(report, true, &measures);
    if (measures.count == 0) {
        add_main_measures(report, false, &measures);
    }
    return measures;
}

double point_table_best_value(const struct report *report, enum measure_id id)
{
    if (!varies(report, id)) {
        return NAN;
    }
    if (report->has_best && id == report->best_measure) {
        return report->points[report->best].values[id].value;
    }
    if (is_among(id, neutral_measures, ARRAY_LENGTH(neutral_measures))) {
        return NAN;
    }

    double best = NAN;
    for (size_t i = 0; i < report->point_count; i++) {
        double value = report->points[i].values[id].value;
        best = measure_get(id)->is_lower_better ? fmin(best, value) : fmax(best, value);
    }
    return best;
}

char *point_table_title(const struct report *report, enum measure_id id)
{
    const struct measure *measure = measure_get(id);
    if (id == MEASURE_PASS_AT_K) {
        return memory_format("pass@%zu %%", report->pass_k);
    }
    return memory_format("%s%s", measure->label, measure_is_share(measure) ? " %" : "");
}

void point_table_append_interval(enum measure_id id, const struct report_estimate *estimate,
                                 struct buffer *out)
{
    if (!isnan(estimate->low)) {
        buffer_append_byte(out, '[');
        measure_append_number(measure_get(id), estimate->low, out);
        buffer_append_string(out, ", ");
        measure_append_number(measure_get(id), estimate->high, out);
        buffer_append_byte(out, ']');
    }
}

json_t *point_table_axes(const struct report *report)
{
    json_t *axes = json_object();
    for (size_t i = 0; i < report->point_count; i++) {
        json_object_update_missing(axes, report->points[i].swept);
    }
    return axes;
}

char *point_table_axis_value(const struct report_point *point, const char *axis)
{
    json_t *value = json_object_get(point->swept, axis);
    if (value == NULL) {
        return memory_copy_string("");
    }

    json_t *alone = json_pack("{s:O}", axis, value);
    char *name = point_name_make(NULL, alone);
    char *spelling = memory_copy_string(name + strlen(axis) + 1);
    free(name);
    json_decref(alone);
    return spelling;
}

static bool is_small_grid(const struct report *report, const json_t *axes)
{
    for (size_t i = 0; i < report->point_count; i++) {
        if (report->points[i].group[0] != '\0' || json_object_size(report->points[i].swept) == 0) {
            return false;
        }
    }
    return json_object_size(axes) <= MOST_AXIS_COLUMNS;
}

/* The titles if `point` is NULL. */
static json_t *axis_cells(json_t *axes, const struct report_point *point)
{
    json_t *cells = json_array();
    const char *axis = NULL;
    json_t *ignored = NULL;
    json_object_foreach (axes, axis, ignored) {
        char *cell = point == NULL ? memory_copy_string(axis) : point_table_axis_value(point, axis);
        json_array_append_new(cells, json_string(cell));
        free(cell);
    }
    return cells;
}

struct point_table point_table_make(const struct report *report,
                                    struct point_table_measures measures)
{
    json_t *axes = point_table_axes(report);
    bool has_axes = is_small_grid(report, axes);

    json_t *names = json_array();
    json_array_append_new(names, has_axes ? axis_cells(axes, NULL) : json_pack("[s]", "point"));
    for (size_t i = 0; i < report->point_count; i++) {
        const struct report_point *point = &report->points[i];
        json_array_append_new(names,
                              has_axes ? axis_cells(axes, point) : json_pack("[s]", point->name));
    }

    json_decref(axes);
    return (struct point_table){.report = report, .measures = measures, .names = names};
}

void point_table_free(struct point_table *table)
{
    json_decref(table->names);
}

size_t point_table_name_columns(const struct point_table *table)
{
    return json_array_size(json_array_get(table->names, 0));
}

const char *point_table_name(const struct point_table *table, size_t row, size_t column)
{
    return json_string_value(json_array_get(json_array_get(table->names, row), column));
}
