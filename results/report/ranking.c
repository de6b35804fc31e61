#include "results/report/ranking.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "results/report/interval.h"
#include "results/report/marks.h"
#include "store/database.h"

enum {
    MOST_PARTS = 1 + 2 * MEASURE_MOST_RATIOS
};

struct ranking {
    struct database *database; /* NULL if there is nothing to rank by */
    enum measure_id id;
    bool prefers_lower;
    bool was_asked_for;

    /* The sums that a difference in the measure depends on. */
    enum sum_id parts[MOST_PARTS];
    size_t part_count;
};

static enum measure_id default_measure(const struct report_options *options, bool has_references)
{
    if (options->score_paths && !(options->has_match && options->match == MATCH_SCORE)) {
        return MEASURE_SCORE;
    }
    if (has_references || options->score_paths) {
        return MEASURE_ACCURACY;
    }
    return options->judge ? MEASURE_JUDGE_PERPLEXITY : MEASURE_COUNT;
}

static bool read_measure(struct ranking *ranking, const char *text, struct error *error)
{
    bool says_min = strncmp(text, "min:", strlen("min:")) == 0;
    bool says_max = strncmp(text, "max:", strlen("max:")) == 0;
    const char *name = says_min || says_max ? text + strlen("min:") : text;

    struct suggestion suggestion = suggest_start(name);
    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        const struct measure *measure = measure_get(id);
        suggest_offer(&suggestion, measure->name);
        if (strcmp(measure->name, name) == 0) {
            ranking->id = id;
            ranking->prefers_lower = says_min || (measure->is_lower_better && !says_max);
            return (measure->ratio_count > 0 && measure->kind != MEASURE_KIND_TIMING) ||
                   error_set(error, ERROR_BAD_INPUT, "%s cannot be paired by prompt", name);
        }
    }
    return suggest_fail(&suggestion, "measure", ERROR_BAD_INPUT, error);
}

static bool choose_measure(struct ranking *ranking, const struct report *report,
                           const struct report_options *options, bool has_references,
                           struct error *error)
{
    ranking->was_asked_for = options->best_by != NULL;
    if (!ranking->was_asked_for) {
        ranking->id =
            report->point_count > 1 ? default_measure(options, has_references) : MEASURE_COUNT;
        ranking->prefers_lower =
            ranking->id < MEASURE_COUNT && measure_get(ranking->id)->is_lower_better;
        return true;
    }
    return read_measure(ranking, options->best_by, error) || error_prefix(error, "--best-by");
}

static bool start(struct ranking *ranking, struct error *error)
{
    const struct measure *measure = measure_get(ranking->id);
    ranking->parts[ranking->part_count++] = SUM_TEXTS;
    for (size_t i = 0; i < measure->ratio_count; i++) {
        ranking->parts[ranking->part_count++] = measure->ratios[i].numerator;
        ranking->parts[ranking->part_count++] = measure->ratios[i].denominator;
    }

    static const char table[] =
        "BEGIN; CREATE TABLE sums (row, place, parts, PRIMARY KEY (row, place)) WITHOUT ROWID";
    ranking->database = database_open_scratch(error);
    return ranking->database != NULL && database_run(ranking->database, table, error);
}

struct ranking *ranking_create(const struct report *report, const struct report_options *options,
                               bool has_references, struct error *error)
{
    struct ranking *ranking = memory_allocate(1, sizeof *ranking);
    if (!choose_measure(ranking, report, options, has_references, error) ||
        (ranking->id < MEASURE_COUNT && !start(ranking, error))) {
        ranking_free(ranking);
        return NULL;
    }
    return ranking;
}

void ranking_free(struct ranking *ranking)
{
    if (ranking != NULL) {
        database_close(ranking->database);
        free(ranking);
    }
}

bool ranking_add(struct ranking *ranking, uint64_t row_index, size_t place, const struct sums *sums,
                 struct error *error)
{
    if (ranking->database == NULL) {
        return true;
    }

    double parts[MOST_PARTS] = {0};
    for (size_t i = 0; i < ranking->part_count; i++) {
        parts[i] = sums->of[ranking->parts[i]];
    }

    struct query query = query_start(ranking->database, "INSERT INTO sums VALUES (?, ?, ?)");
    query_bind_number(&query, row_index);
    query_bind_number(&query, place);
    query_bind_bytes(&query, parts, ranking->part_count * sizeof *parts);
    return query_execute(&query, error);
}

static struct sums read_sums(const struct ranking *ranking, struct query *query, int column)
{
    double parts[MOST_PARTS] = {0};
    query_bytes(query, column, parts, ranking->part_count * sizeof *parts);

    struct sums sums = {0};
    for (size_t i = 0; i < ranking->part_count; i++) {
        sums.of[ranking->parts[i]] = parts[i];
    }
    return sums;
}

/* Sets the best, which is the first of equals, and returns how many points have the measure. */
static size_t find_best(const struct ranking *ranking, struct report *report)
{
    size_t count = 0;
    double best = 0;
    for (size_t i = 0; i < report->point_count; i++) {
        double value = report->points[i].values[ranking->id].value;
        value = ranking->prefers_lower ? -value : value;
        if (!isnan(value) && (count++ == 0 || value > best)) {
            best = value;
            report->best = i;
        }
    }
    return count;
}

/* The best was chosen from the same data. With Bonferroni's bound, a point that is truly best is
 * still seldom ruled out: one of the others would have to beat it in their own test. */
static bool compare_with_best(const struct ranking *ranking, struct report *report,
                              size_t other_count, struct error *error)
{
    const struct measure *measure = measure_get(ranking->id);
    struct moments *moments = memory_allocate(report->point_count, sizeof *moments);
    struct query query = query_start(
        ranking->database,
        "SELECT own.place, own.parts, best.parts FROM sums AS own CROSS JOIN sums AS best"
        "  USING (row) WHERE best.place = ? AND own.place <> best.place");
    query_bind_number(&query, report->best);
    while (query_next(&query)) {
        struct sums own = read_sums(ranking, &query, 1);
        struct sums best = read_sums(ranking, &query, 2);
        interval_add_pair(&moments[query_number(&query, 0)], measure, &own, &best);
    }

    for (size_t i = 0; i < report->point_count; i++) {
        report->points[i].from_best = interval_of_difference(&moments[i], measure);
        marks_set_one_of(&report->points[i].from_best, other_count);

        /* On the prompts that both have, a point may be ahead. */
        double lead = report->points[i].from_best.value;
        report->points[i].from_best.is_marked &= ranking->prefers_lower ? lead > 0 : lead < 0;
        interval_free(&moments[i]);
    }
    free(moments);
    return query_end(&query, error);
}

bool ranking_finish(struct ranking *ranking, struct report *report, struct error *error)
{
    if (ranking->database == NULL) {
        return true;
    }

    size_t count = find_best(ranking, report);
    if (count < 2) {
        return !ranking->was_asked_for ||
               error_set(error, ERROR_BAD_INPUT, "--best-by needs two points that have %s",
                         measure_get(ranking->id)->name);
    }

    report->has_best = true;
    report->best_measure = ranking->id;
    return compare_with_best(ranking, report, count - 1, error);
}
