/* One pass over the results, which come row by row. When a row ends, its sums at each point are
 * folded into that point's moments, and forgotten.
 *
 * An output can be told from "no label" only once the labels are known, so those are sought first.
 */
#include "results/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "job/variant.h"
#include "results/report/accumulator.h"
#include "results/report/examples.h"
#include "results/report/jobs/job_set.h"
#include "results/report/marks.h"
#include "results/report/pooling.h"
#include "results/report/ranking.h"
#include "results/report/references.h"
#include "results/report/task/task.h"
#include "results/report/zipf.h"

struct measurer {
    struct report *report;
    struct job_set *jobs;
    size_t *places;             /* [point ids]: the report's point for each */
    struct accumulator *points; /* [the report's points] */
    struct accumulator references;

    const struct report_options *options;
    struct task *task;
    struct ranking *ranking;
    struct zipf *zipf;
    bool has_references;

    /* Of the row at hand. */
    struct references expected;

    struct buffer repaired_text;
};

/* False once the references are too many or too long to be labels. */
static bool add_labels(struct measurer *measurer, const Sheaf__Row *row)
{
    struct report *report = measurer->report;
    struct references *expected = &measurer->expected;
    references_read(row, expected);
    measurer->has_references |= expected->count > 0;

    for (size_t i = 0; i < expected->count; i++) {
        if (references_find_label(report, expected->texts[i]) == report->label_count &&
            !references_add_label(report, expected->texts[i])) {
            return false;
        }
    }
    return true;
}

static bool find_labels(struct measurer *measurer, struct error *error)
{
    const Sheaf__Result *result = NULL;
    bool ok = job_set_next(measurer->jobs, &result, error);
    while (ok && result != NULL && add_labels(measurer, job_set_row(measurer->jobs))) {
        uint64_t index = result->index;
        while (ok && result != NULL && result->index == index) {
            ok = job_set_next(measurer->jobs, &result, error);
        }
    }
    job_set_rewind(measurer->jobs);
    return ok;
}

static void begin_row(struct measurer *measurer, const Sheaf__Row *row)
{
    struct report *report = measurer->report;
    struct references *expected = &measurer->expected;
    references_read(row, expected);
    examples_begin(report, row, expected);

    if (expected->is_malformed && report->malformed_reference_count++ == 0) {
        report->first_malformed_reference = row->index;
    }
    if (expected->count == 0) {
        return;
    }

    report->reference_count++;
    for (size_t i = 0; i < expected->count; i++) {
        accumulator_add_text(&measurer->references, expected->texts[i]);
    }
    accumulator_end_prompt(&measurer->references, NULL);
}

/* The text as it is exported. It lasts until the next call. */
static struct text text_of(struct measurer *measurer, const Sheaf__Result *result)
{
    struct buffer *text = &measurer->repaired_text;
    buffer_truncate(text, 0);
    utf8_append_repaired(text, (const char *)result->text.data, result->text.len);
    return (struct text){buffer_string(text), text->size};
}

/* Of several references, it counts under the one that it matches, or else the first. */
static void add_confusion(struct measurer *measurer, size_t place, struct text answer)
{
    const struct references *expected = &measurer->expected;
    struct report *report = measurer->report;
    bool is_match = references_find(expected, answer) < expected->count;
    size_t label = references_find_label(report, is_match ? answer : expected->texts[0]);
    if (label < report->label_count) {
        report->points[place].confusion[label][references_find_label(report, answer)]++;
    }
}

static void add_text(struct measurer *measurer, size_t place, struct text text)
{
    struct accumulator *point = &measurer->points[place];
    accumulator_add_text(point, text);

    const struct references *expected = &measurer->expected;
    if (expected->count == 0) {
        return;
    }

    struct text answer = words_trim(text);
    accumulator_add_comparison(point, references_find(expected, answer) < expected->count);
    if (!task_fills_confusion(measurer->options)) {
        add_confusion(measurer, place, answer);
    }
}

static bool add_result(struct measurer *measurer, const Sheaf__Result *result, struct error *error)
{
    size_t place = measurer->places[result->point_id];
    struct accumulator *point = &measurer->points[place];
    accumulator_add_result(point, result);
    cost_add(&measurer->report->points[place].cost, result);
    examples_add(measurer->report, place, result);

    struct text text = text_of(measurer, result);
    if (result->error == NULL) {
        add_text(measurer, place, text);
        zipf_add(measurer->zipf, place, result);
    }
    return task_add_result(measurer->task, job_set_row(measurer->jobs), result, text, place,
                           &point->sums, error);
}

static bool end_row(struct measurer *measurer, uint64_t index, struct error *error)
{
    struct report *report = measurer->report;
    struct sums baseline = {0};

    for (size_t i = 0; i < report->point_count; i++) {
        if (measurer->points[i].sums.of[SUM_RESULTS] == 0) {
            continue;
        }
        if (!task_end_prompt(measurer->task, i, &measurer->points[i].sums, error)) {
            return false;
        }

        struct sums sums = accumulator_end_prompt(&measurer->points[i], i == 0 ? NULL : &baseline);
        if (!ranking_add(measurer->ranking, index, i, &sums, error)) {
            return false;
        }
        if (i == 0) {
            baseline = sums;
        }

        examples_grade(report, i, &sums);

        report->points[i].prompts++;
        report->points[i].count += (uint64_t)sums.of[SUM_RESULTS];
        report->points[i].failed += (uint64_t)sums.of[SUM_FAILURES];
    }

    examples_end(report);
    return true;
}

static bool read_rows(struct measurer *measurer, struct error *error)
{
    const Sheaf__Result *result = NULL;
    bool ok = job_set_next(measurer->jobs, &result, error);
    while (ok && result != NULL) {
        uint64_t index = result->index;
        const Sheaf__Row *row = job_set_row(measurer->jobs);
        begin_row(measurer, row);
        ok = task_begin_row(measurer->task, row, &measurer->expected, error);

        while (ok && result != NULL && result->index == index) {
            ok =
                add_result(measurer, result, error) && job_set_next(measurer->jobs, &result, error);
        }
        ok = ok && end_row(measurer, index, error);
    }
    return ok;
}

static bool is_of_words(enum measure_id id)
{
    return id == MEASURE_WORDS || (id >= MEASURE_REP_2 && id <= MEASURE_DIVERSITY);
}

static void estimate_from_sums(const struct measurer *measurer, enum measure_id id)
{
    struct report *report = measurer->report;
    const struct measure *measure = measure_get(id);

    for (size_t i = 0; i < report->point_count; i++) {
        struct report_point *point = &report->points[i];
        point->values[id] = interval_of_value(&measurer->points[i].values[id], measure);
        point->differences[id] =
            interval_of_difference(&measurer->points[i].differences[id], measure);
    }

    const struct moments none = {0};
    report->references[id] =
        interval_of_value(is_of_words(id) ? &measurer->references.values[id] : &none, measure);
}

static void estimate(const struct measurer *measurer)
{
    struct report *report = measurer->report;
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        estimate_from_sums(measurer, id);
    }
    zipf_estimate(measurer->zipf, report);

    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        marks_set(report, id);
        for (size_t i = 0; i < report->point_count; i++) {
            report->has_measure[id] |= !isnan(report->points[i].values[id].value);
        }
    }
}

static bool measure_jobs(struct measurer *measurer, const char *const *paths, size_t count,
                         struct error *error)
{
    struct report *report = measurer->report;
    const struct report_options *options = measurer->options;
    if (!find_labels(measurer, error) ||
        !task_check_options(options, measurer->has_references, error)) {
        return false;
    }

    measurer->ranking = ranking_create(report, options, measurer->has_references, error);
    if (measurer->ranking == NULL) {
        return false;
    }
    measurer->task = task_create(report, paths, count, options, error);
    if (measurer->task == NULL || !read_rows(measurer, error)) {
        return false;
    }

    estimate(measurer);
    return ranking_finish(measurer->ranking, report, error) && task_finish(measurer->task, error);
}

static char *copy_repaired(const char *text)
{
    struct buffer valid = {0};
    utf8_append_repaired(&valid, text, text == NULL ? 0 : strlen(text));
    return buffer_take(&valid);
}

static struct report *describe_job(const Sheaf__JobHeader *header)
{
    struct report *report = memory_allocate(1, sizeof *report);
    char *models = variant_list_models(header->seal);
    report->model = copy_repaired(models);
    free(models);
    report->backend = copy_repaired(header->seal->numerics->backend);
    report->precision = copy_repaired(header->seal->numerics->precision);
    report->sheaf_version = copy_repaired(header->sheaf_version);
    report->digest = copy_repaired(header->totals->digest);
    report->rows = header->seal->row_count;
    report->total = header->totals->total;
    report->done = header->totals->done;
    report->failed = header->totals->failed;
    report->completion_tokens = header->totals->completion_tokens;
    report->warnings = json_array();
    return report;
}

static void measurer_free(struct measurer *measurer)
{
    task_free(measurer->task);
    ranking_free(measurer->ranking);
    zipf_free(measurer->zipf);
    for (size_t i = 0; i < measurer->report->point_count; i++) {
        accumulator_free(&measurer->points[i]);
    }
    accumulator_free(&measurer->references);
    references_free(&measurer->expected);
    buffer_free(&measurer->repaired_text);
    free(measurer->points);
    free(measurer->places);
    job_set_close(measurer->jobs);
}

struct report *report_create(const char *const *paths, size_t count,
                             const struct report_options *options, struct error *error)
{
    struct job_set *jobs = job_set_open(paths, count, error);
    if (jobs == NULL) {
        return NULL;
    }

    struct report *report = describe_job(job_set_header(jobs));
    report->comparison = job_set_take_comparison(jobs);
    struct measurer measurer = {.report = report, .jobs = jobs, .options = options};
    references_init(&measurer.expected, job_set_header(jobs));
    measurer.places = pooling_make_points(report, job_set_header(jobs));
    measurer.points = memory_allocate(report->point_count, sizeof *measurer.points);
    measurer.zipf = zipf_create(report->point_count);

    bool ok = measure_jobs(&measurer, paths, count, error);
    measurer_free(&measurer);
    if (!ok) {
        report_free(report);
        return NULL;
    }
    return report;
}

void report_free(struct report *report)
{
    if (report == NULL) {
        return;
    }

    examples_free(report);
    json_decref(report->warnings);
    comparison_free(report->comparison);
    for (size_t i = 0; i < report->label_count; i++) {
        free(report->labels[i]);
    }
    for (size_t i = 0; i < report->point_count; i++) {
        free(report->points[i].name);
        free(report->points[i].group);
        json_decref(report->points[i].swept);
        json_decref(report->points[i].settings);
    }

    free(report->points);
    free(report->model);
    free(report->backend);
    free(report->precision);
    free(report->sheaf_version);
    free(report->digest);
    free(report);
}
