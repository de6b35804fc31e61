#include "results/report/task/task.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/atomic_file.h"
#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"
#include "results/export/destination.h"
#include "results/export/result_json.h"
#include "results/report/examples.h"
#include "results/report/task/answer_key.h"
#include "results/report/task/extractor.h"
#include "results/report/task/outside.h"
#include "results/report/task/selector.h"
#include "store/results.h"

struct task {
    struct report *report;
    const struct report_options *options;
    struct extractor *extractor;
    struct answer_key *key;
    struct outside outside;
    struct atomic_file selected;
    size_t most_samples; /* that a prompt has had at a point */

    /* Of the row at hand. */
    bool is_graded;
    struct samples *samples; /* [the report's points] */
};

static bool is_matched_by_score(const struct report_options *options)
{
    return options->has_match && options->match == MATCH_SCORE;
}

static bool refuse(bool is_wrong, const char *message, struct error *error)
{
    return !is_wrong || error_set(error, ERROR_BAD_INPUT, "%s", message);
}

bool task_check_options(const struct report_options *options, bool has_references,
                        struct error *error)
{
    if (has_references || is_matched_by_score(options)) {
        return true;
    }

    bool reads_answers = options->extract || options->extract_field || options->has_match;
    if ((reads_answers && !options->selector) || options->pass_k > 0 || options->accepts_cut) {
        return error_set(error, ERROR_BAD_INPUT,
                         "no row has a reference to compare an answer with; it is the field "
                         "\"reference\", or the one that the job names with --reference-field");
    }
    return refuse(options->selector && !options->selected_path && !options->score_paths,
                  "--select has no effect without references, --scores or --selected", error);
}

bool task_fills_confusion(const struct report_options *options)
{
    return !is_matched_by_score(options) &&
           (options->extract || options->extract_field || options->has_match ||
            options->accepts_cut || options->selector);
}

/* The greatest k that every point with several samples allows. */
static size_t default_pass_k(const struct report *report)
{
    size_t least = 0;
    for (size_t i = 0; i < report->point_count; i++) {
        const struct report_point *point = &report->points[i];
        size_t n = (size_t)json_integer_value(json_object_get(point->settings, "n"));
        size_t count = point->seeds * size_max(n, 1);
        if (count > 1 && (least == 0 || count < least)) {
            least = count;
        }
    }
    return least;
}

static bool open_selected(struct task *task, const char *const *paths, size_t count,
                          struct error *error)
{
    const struct report_options *options = task->options;
    const char *path = options->selected_path;
    for (size_t i = 0; i < count; i++) {
        struct reader *job = reader_open(paths[i], error);
        bool ok = job != NULL &&
                  destination_check(path, "--selected", paths[i], reader_header(job), error);
        reader_close(job);

        bool is_input =
            options->score_paths && destination_is_same_file(path, options->score_paths[i]);
        if (!ok || !refuse(is_input, "--selected would replace the file of --scores", error)) {
            return false;
        }
    }
    return atomic_file_open(&task->selected, path, error);
}

struct task *task_create(struct report *report, const char *const *paths, size_t count,
                         const struct report_options *options, struct error *error)
{
    report->pass_k = options->pass_k > 0 ? options->pass_k : default_pass_k(report);
    report->selection = options->selector ? options->selector->name : NULL;

    struct task *task = memory_allocate(1, sizeof *task);
    task->report = report;
    task->options = options;
    task->samples = memory_allocate(report->point_count, sizeof *task->samples);
    task->key = answer_key_create(report, options);
    task->extractor = extractor_create(options->extract_field, options->extract, error);

    if (task->extractor == NULL ||
        (options->selected_path && !open_selected(task, paths, count, error)) ||
        !outside_load(&task->outside, paths, count, options, error)) {
        task_free(task);
        return NULL;
    }
    return task;
}

static void drop_samples(struct samples *samples)
{
    for (size_t i = 0; i < samples->count; i++) {
        buffer_free(&samples->of[i].answer);
        free(samples->of[i].json);
        free(samples->of[i].output.excerpt.text);
    }
    samples->count = 0;
}

void task_free(struct task *task)
{
    if (task == NULL) {
        return;
    }

    for (size_t i = 0; i < task->report->point_count; i++) {
        drop_samples(&task->samples[i]);
        free(task->samples[i].of);
    }
    free(task->samples);
    atomic_file_close(&task->selected);
    outside_free(&task->outside);
    answer_key_free(task->key);
    extractor_free(task->extractor);
    free(task);
}

bool task_begin_row(struct task *task, const Sheaf__Row *row, const struct references *references,
                    struct error *error)
{
    task->is_graded = references->count > 0 || is_matched_by_score(task->options);
    return answer_key_begin_row(task->key, references, error) ||
           error_prefix(error, "id \"%s\"", row->id);
}

static char *export_line(const Sheaf__Result *result)
{
    Sheaf__Result exported = *result;
    exported.provenance = NULL;

    struct buffer json = {0};
    struct buffer line = {0};
    result_json_append(&json, &exported);
    json_append_for_output(&line, json.data, json.size);
    buffer_append_byte(&line, '\n');
    buffer_free(&json);
    return buffer_take(&line);
}

/* Open-ended text is often cut, so that counts only where an answer can be wrong. */
static enum sample_state state_of(const struct task *task, const Sheaf__Row *row,
                                  const Sheaf__Result *result)
{
    if (result->error != NULL) {
        return SAMPLE_FAILED;
    }
    bool must_end = task->is_graded && !task->options->accepts_cut;
    return must_end && results_is_cut(row, result) ? SAMPLE_CUT : SAMPLE_ANSWERED;
}

bool task_add_result(struct task *task, const Sheaf__Row *row, const Sheaf__Result *result,
                     struct text text, size_t place, struct sums *sums, struct error *error)
{
    const struct report_options *options = task->options;
    if (!task->is_graded && !options->selector && !options->score_paths && !options->judge) {
        return true;
    }

    struct samples *samples = &task->samples[place];
    samples->of =
        memory_grow(samples->of, &samples->capacity, samples->count + 1, sizeof *samples->of);
    struct sample *sample = &samples->of[samples->count++];
    *sample = (struct sample){
        .state = state_of(task, row, result),
        .logprob =
            result->completion_tokens > 0 ? result->logprob / result->completion_tokens : NAN,
        .json = options->selected_path ? export_line(result) : NULL,
        .output = options->selector ? examples_make_output(result) : (struct report_output){0},
    };

    struct text answer = {"", 0};
    if (sample->state == SAMPLE_ANSWERED &&
        !extractor_take(task->extractor, text, &answer, error)) {
        return error_prefix(error, "--extract: id \"%s\"", result->id);
    }
    buffer_append(&sample->answer, answer.bytes, answer.size);

    if (!outside_rate(&task->outside, result, sample, sums, error)) {
        return false;
    }
    answer_key_grade(task->key, sample);
    return true;
}

static void add_labels(const struct task *task, const struct sample *sample,
                       struct report_point *point, struct sums *sums)
{
    size_t label_count = task->report->label_count;
    if (sample->expected_label == label_count) {
        return;
    }

    sums->of[SUM_LABEL_HITS + sample->expected_label] += 2 * sample->is_right;
    sums->of[SUM_LABEL_USES + sample->expected_label]++;
    if (sample->given_label < label_count) {
        sums->of[SUM_LABEL_USES + sample->given_label]++;
    }
    if (task_fills_confusion(task->options)) {
        point->confusion[sample->expected_label][sample->given_label]++;
    }
}

static void add_sample(const struct task *task, const struct sample *sample,
                       struct report_point *point, struct sums *sums)
{
    if (!isnan(sample->score)) {
        sums->of[SUM_SCORED]++;
        sums->of[SUM_SCORE] += sample->score;
    }
    if (!task->is_graded) {
        return;
    }

    point->answers.count++;
    point->answers.failed += sample->state == SAMPLE_FAILED;
    point->answers.cut += sample->state == SAMPLE_CUT;
    point->answers.not_found += sample->state == SAMPLE_NOT_FOUND;

    sums->of[SUM_GRADED]++;
    sums->of[SUM_RIGHT] += sample->is_right;
    sums->of[SUM_UNANSWERED] += sample->state != SAMPLE_ANSWERED;
    answer_key_add_overlap(task->key, sample, sums);
    add_labels(task, sample, point, sums);
}

/* The unbiased estimator of Chen et al. (2021): 1 - C(wrong, k) / C(samples, k). */
static double pass_at(size_t k, const struct samples *samples)
{
    double wrong = 0;
    for (size_t i = 0; i < samples->count; i++) {
        wrong += !samples->of[i].is_right;
    }

    double all_wrong = 1;
    for (size_t i = 0; i < k; i++) {
        all_wrong *= fmax(wrong - (double)i, 0) / (double)(samples->count - i);
    }
    return 1 - all_wrong;
}

/* A lone sample is its own majority, so that greedy decoding can be compared with a vote. */
static void add_all_samples(const struct task *task, const struct samples *samples,
                            struct sums *sums)
{
    size_t k = task->report->pass_k;
    if (k > 0 && k <= samples->count) {
        sums->of[SUM_PASS_PROMPTS] = 1;
        sums->of[SUM_PASS] = pass_at(k, samples);
    }
    if (k > 0 || samples->count > 1) {
        sums->of[SUM_VOTES] = 1;
        sums->of[SUM_VOTES_RIGHT] = selector_pick(&selector_vote, samples)->is_right;
    }
}

static bool add_selected(struct task *task, const struct samples *samples,
                         struct report_point *point, struct sums *sums, struct error *error)
{
    const struct selector *selector = task->options->selector;
    if (selector->most_samples > 0 && samples->count > selector->most_samples) {
        return error_set(error, ERROR_BAD_INPUT,
                         "--select %s takes at most %zu samples of a prompt, and %s has %zu",
                         selector->name, selector->most_samples, point->name, samples->count);
    }

    const struct sample *sample = selector_pick(selector, samples);
    add_sample(task, sample, point, sums);
    examples_replace(task->report, (size_t)(point - task->report->points), &sample->output);
    return sample->json == NULL || fputs(sample->json, task->selected.stream) >= 0 ||
           error_set_errno(error, "writing %s", task->options->selected_path);
}

bool task_end_prompt(struct task *task, size_t place, struct sums *sums, struct error *error)
{
    struct samples *samples = &task->samples[place];
    struct report_point *point = &task->report->points[place];
    task->most_samples = size_max(task->most_samples, samples->count);
    if (task->is_graded) {
        add_all_samples(task, samples, sums);
    }

    bool ok = true;
    if (task->options->selector) {
        ok = add_selected(task, samples, point, sums, error);
    } else {
        for (size_t i = 0; i < samples->count; i++) {
            add_sample(task, &samples->of[i], point, sums);
        }
    }
    drop_samples(samples);
    return ok;
}

static void warn_of_unanswered(const struct report *report)
{
    struct report_answers all = {0};
    for (size_t i = 0; i < report->point_count; i++) {
        const struct report_answers *own = &report->points[i].answers;
        all.count += own->count;
        all.failed += own->failed;
        all.cut += own->cut;
        all.not_found += own->not_found;
    }

    uint64_t count = all.failed + all.cut + all.not_found;
    if (count > 0) {
        json_array_append_new(
            report->warnings,
            json_sprintf("%" PRIu64 " of %" PRIu64 " results count as wrong: %" PRIu64
                         " failed, %" PRIu64 " hold no answer, and %" PRIu64 " were cut%s",
                         count, all.count, all.failed, all.not_found, all.cut,
                         all.cut > 0 ? " at the limit (--accept-cut grades those too)" : ""));
    }
}

bool task_finish(struct task *task, struct error *error)
{
    const struct report_options *options = task->options;
    if (options->pass_k > task->most_samples) {
        return error_set(error, ERROR_BAD_INPUT,
                         "--pass-at %zu needs that many samples of a prompt, and the most is %zu",
                         options->pass_k, task->most_samples);
    }
    if (!refuse(options->selector && task->most_samples < 2,
                "--select needs several samples of a prompt; run the job with --n or several seeds",
                error)) {
        return false;
    }

    warn_of_unanswered(task->report);
    outside_warn(&task->outside, task->report->warnings);
    return !options->selected_path || atomic_file_commit(&task->selected, error);
}
