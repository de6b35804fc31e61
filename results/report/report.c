/* One pass over the results, which come row by row. When a row ends, its sums at each point are
 * folded into that point's moments, and forgotten.
 *
 * An output can be told from "no label" only once the labels are known. So the confusion tables
 * start again at each new label, and the rows before the last such one are read a second time. */
#include "results/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "job/models/sealed_model.h"
#include "results/report/accumulator.h"
#include "results/report/examples.h"
#include "results/report/jobs/job_set.h"
#include "results/report/marks.h"
#include "results/report/pooling.h"
#include "results/report/references.h"

struct measurer {
    struct report *report;
    struct job_set *jobs;
    size_t *places;             /* [point ids]: the report's point for each */
    struct accumulator *points; /* [the report's points] */
    struct accumulator references;

    bool has_too_many_labels;
    uint64_t confusion_start; /* the first row that the confusion tables hold */

    /* Of the row at hand. */
    struct references expected;
    bool is_example;

    struct buffer repaired_text;
};

static void add_reference(struct measurer *measurer, struct text reference, uint64_t row_index)
{
    struct report *report = measurer->report;
    accumulator_add_text(&measurer->references, reference);

    if (!measurer->has_too_many_labels &&
        references_find_label(report, reference) == report->label_count) {
        measurer->has_too_many_labels = !references_add_label(report, reference);
        measurer->confusion_start = row_index;
    }
}

static void begin_row(struct measurer *measurer, const Sheaf__Row *row)
{
    struct report *report = measurer->report;
    struct references *expected = &measurer->expected;
    references_read(row, expected);
    measurer->is_example = examples_begin(report, row, expected);

    if (expected->is_malformed && report->malformed_reference_count++ == 0) {
        report->first_malformed_reference = row->index;
    }
    if (expected->count == 0) {
        return;
    }

    report->reference_count++;
    for (size_t i = 0; i < expected->count; i++) {
        add_reference(measurer, expected->texts[i], row->index);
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
    if (expected->count == 0) {
        return;
    }

    struct report *report = measurer->report;
    bool is_match = references_find(expected, answer) < expected->count;
    size_t label = references_find_label(report, is_match ? answer : expected->texts[0]);
    if (label < report->label_count) {
        report->points[place].confusion[label][references_find_label(report, answer)]++;
    }
}

static void add_result(struct measurer *measurer, const Sheaf__Result *result)
{
    size_t place = measurer->places[result->point_id];
    struct accumulator *point = &measurer->points[place];
    accumulator_add_result(point, result);
    cost_add(&measurer->report->points[place].cost, result);
    if (measurer->is_example) {
        examples_add(measurer->report, place, result);
    }
    if (result->error != NULL) {
        return;
    }

    struct text text = text_of(measurer, result);
    accumulator_add_text(point, text);

    const struct references *expected = &measurer->expected;
    if (expected->count > 0) {
        struct text answer = words_trim(text);
        accumulator_add_comparison(point, references_find(expected, answer) < expected->count);
        add_confusion(measurer, place, answer);
    }
}

static void end_row(struct measurer *measurer)
{
    struct report *report = measurer->report;
    struct sums baseline = {0};

    for (size_t i = 0; i < report->point_count; i++) {
        if (measurer->points[i].sums.of[SUM_RESULTS] == 0) {
            continue;
        }
        struct sums sums = accumulator_end_prompt(&measurer->points[i], i == 0 ? NULL : &baseline);
        if (i == 0) {
            baseline = sums;
        }

        if (measurer->is_example) {
            examples_grade(report, i, &sums);
        }

        report->points[i].prompts++;
        report->points[i].count += (uint64_t)sums.of[SUM_RESULTS];
        report->points[i].failed += (uint64_t)sums.of[SUM_FAILURES];
    }

    if (measurer->is_example) {
        examples_end(report);
    }
}

static bool read_rows(struct measurer *measurer, struct error *error)
{
    const Sheaf__Result *result = NULL;
    bool ok = job_set_next(measurer->jobs, &result, error);
    while (ok && result != NULL) {
        uint64_t index = result->index;
        begin_row(measurer, job_set_row(measurer->jobs));

        while (ok && result != NULL && result->index == index) {
            add_result(measurer, result);
            ok = job_set_next(measurer->jobs, &result, error);
        }
        end_row(measurer);
    }
    return ok;
}

static bool complete_confusion(struct measurer *measurer, struct error *error)
{
    if (measurer->report->label_count == 0) {
        return true;
    }

    job_set_rewind(measurer->jobs);
    const Sheaf__Result *result = NULL;
    while (job_set_next(measurer->jobs, &result, error)) {
        if (result == NULL || result->index >= measurer->confusion_start) {
            return true;
        }
        if (result->error == NULL) {
            references_read(job_set_row(measurer->jobs), &measurer->expected);
            add_confusion(measurer, measurer->places[result->point_id],
                          words_trim(text_of(measurer, result)));
        }
    }
    return false;
}

static bool is_of_words(enum measure_id id)
{
    return id == MEASURE_WORDS || (id >= MEASURE_REP_2 && id <= MEASURE_DIVERSITY);
}

static void estimate(const struct measurer *measurer, enum measure_id id)
{
    struct report *report = measurer->report;
    const struct measure *measure = measure_get(id);

    for (size_t i = 0; i < report->point_count; i++) {
        struct report_point *point = &report->points[i];
        point->values[id] = interval_of_value(&measurer->points[i].values[id], measure);
        point->differences[id] =
            interval_of_difference(&measurer->points[i].differences[id], measure);
        report->has_measure[id] |= !isnan(point->values[id].value);
    }

    marks_set(report, id);

    const struct moments none = {0};
    report->references[id] =
        interval_of_value(is_of_words(id) ? &measurer->references.values[id] : &none, measure);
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
    report->model = copy_repaired(sealed_model_of_job(header->seal)->name);
    report->backend = copy_repaired(header->seal->numerics->backend);
    report->precision = copy_repaired(header->seal->numerics->precision);
    report->sheaf_version = copy_repaired(header->sheaf_version);
    report->digest = copy_repaired(header->totals->digest);
    report->rows = header->seal->row_count;
    report->total = header->totals->total;
    report->done = header->totals->done;
    report->failed = header->totals->failed;
    report->completion_tokens = header->totals->completion_tokens;
    return report;
}

static void measurer_free(struct measurer *measurer)
{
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

struct report *report_create(const char *const *paths, size_t count, struct error *error)
{
    struct job_set *jobs = job_set_open(paths, count, error);
    if (jobs == NULL) {
        return NULL;
    }

    struct report *report = describe_job(job_set_header(jobs));
    report->comparison = job_set_take_comparison(jobs);
    struct measurer measurer = {.report = report, .jobs = jobs};
    references_init(&measurer.expected, job_set_header(jobs));
    measurer.places = pooling_make_points(report, job_set_header(jobs));
    measurer.points = memory_allocate(report->point_count, sizeof *measurer.points);

    bool ok = read_rows(&measurer, error) && complete_confusion(&measurer, error);
    for (enum measure_id id = 0; ok && id < MEASURE_COUNT; id++) {
        estimate(&measurer, id);
    }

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
