#include "results/report/task/outside.h"

#include <inttypes.h>
#include <math.h>

#include "results/report/task/judgement.h"
#include "results/report/task/score_file.h"

enum {
    MOST_NAMED = 3
};

/* The judge is slow, so all the files are read before it runs. */
static bool load_source(struct outside_source *source, bool is_judge, const char *const *paths,
                        size_t count, const struct report_options *options, struct error *error)
{
    source->ratings = ratings_create(error);
    bool ok = source->ratings != NULL;

    uint32_t first_point = 0;
    for (size_t i = 0; ok && i < count; i++) {
        struct reader *job = reader_open(paths[i], error);
        if (job == NULL) {
            return false;
        }

        ok = is_judge ? judgement_read(options->judge, job, first_point, source->ratings, error)
                      : score_file_read(options->score_paths[i], options, job, first_point,
                                        source->ratings, error);
        first_point += (uint32_t)reader_header(job)->n_points;
        reader_close(job);
    }
    return ok;
}

bool outside_load(struct outside *outside, const char *const *paths, size_t count,
                  const struct report_options *options, struct error *error)
{
    return (options->score_paths == NULL ||
            load_source(&outside->scores, false, paths, count, options, error)) &&
           (options->judge == NULL ||
            load_source(&outside->judge, true, paths, count, options, error));
}

static bool find_rating(struct outside_source *source, const Sheaf__Result *result,
                        struct rating *out, struct error *error)
{
    *out = (struct rating){.value = NAN};
    if (source->ratings == NULL) {
        return true;
    }

    struct rated rated = {result->id, result->point_id, result->sample};
    if (!ratings_find(source->ratings, rated, out, error)) {
        return false;
    }

    if (isnan(out->value) && result->error == NULL && source->missing_count++ < MOST_NAMED) {
        struct buffer *names = &source->missing_names;
        buffer_append_format(names, "%sid \"%s\", sample %" PRIu32 " at %s",
                             names->size > 0 ? "; " : "", result->id, result->sample,
                             result->point);
    }
    return true;
}

bool outside_rate(struct outside *outside, const Sheaf__Result *result, struct sample *sample,
                  struct sums *sums, struct error *error)
{
    struct rating score;
    struct rating judged;
    if (!find_rating(&outside->scores, result, &score, error) ||
        !find_rating(&outside->judge, result, &judged, error)) {
        return false;
    }

    sample->score = score.value;
    sample->judge_logprob = NAN;
    if (judged.tokens > 0 && result->error == NULL) {
        sample->judge_logprob = judged.value / judged.tokens;
        sums->of[SUM_JUDGE_SURPRISAL] -= judged.value;
        sums->of[SUM_JUDGE_TOKENS] += judged.tokens;
    }
    return true;
}

static void warn_of_missing(const struct outside_source *source, const char *subject,
                            json_t *warnings)
{
    if (source->missing_count > 0) {
        json_array_append_new(warnings,
                              json_sprintf("%s for %" PRIu64 " of the texts: %s%s", subject,
                                           source->missing_count, source->missing_names.data,
                                           source->missing_count > MOST_NAMED ? "; ..." : ""));
    }
}

void outside_warn(const struct outside *outside, json_t *warnings)
{
    warn_of_missing(&outside->scores, "--scores has no score", warnings);
    warn_of_missing(&outside->judge, "the judge failed, and so has no perplexity,", warnings);
}

void outside_free(struct outside *outside)
{
    ratings_free(outside->scores.ratings);
    ratings_free(outside->judge.ratings);
    buffer_free(&outside->scores.missing_names);
    buffer_free(&outside->judge.missing_names);
}
