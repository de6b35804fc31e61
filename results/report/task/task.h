/* Scores the task: grades each result as it is read and, when a prompt ends, adds its samples at
 * each point to that point's sums. */
#pragma once

#include "results/report/options.h"
#include "results/report/references.h"
#include "results/report/report_data.h"
#include "row.pb-c.h"

struct task;

/* The report has its points and labels. It and the options must outlive the task. This reads the
 * scores and runs the judge, for the jobs at `paths`. */
struct task *task_create(struct report *report, const char *const *paths, size_t count,
                         const struct report_options *options, struct error *error);

/* Accepts NULL. */
void task_free(struct task *task);

/* Fails for an option that would do nothing. Call it before anything slow. */
bool task_check_options(const struct report_options *options, bool has_references,
                        struct error *error);

/* Whether the task fills the confusion tables, as the options say how to read an answer. */
bool task_fills_confusion(const struct report_options *options);

bool task_begin_row(struct task *task, const Sheaf__Row *row, const struct references *references,
                    struct error *error);

/* `text` is the result's, as it is exported. `place` and `sums` are those of its point. */
bool task_add_result(struct task *task, const Sheaf__Row *row, const Sheaf__Result *result,
                     struct text text, size_t place, struct sums *sums, struct error *error);

/* For a point that has a result of the row. */
bool task_end_prompt(struct task *task, size_t place, struct sums *sums, struct error *error);

/* After the last row: adds the report's warnings, and gives the selected samples' file its name. */
bool task_finish(struct task *task, struct error *error);
