#include "results/report/task/selector.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number_map.h"
#include "results/report/task/chrf.h"

static void rate_by_logprob(const struct samples *samples, double *ratings)
{
    for (size_t i = 0; i < samples->count; i++) {
        ratings[i] = samples->of[i].logprob;
    }
}

static void rate_by_judge(const struct samples *samples, double *ratings)
{
    for (size_t i = 0; i < samples->count; i++) {
        ratings[i] = samples->of[i].judge_logprob;
    }
}

static void rate_by_score(const struct samples *samples, double *ratings)
{
    for (size_t i = 0; i < samples->count; i++) {
        ratings[i] = samples->of[i].score;
    }
}

/* Self-consistency (Wang et al., 2023). */
static void rate_by_votes(const struct samples *samples, double *ratings)
{
    struct number_map votes = {0};
    for (size_t i = 0; i < samples->count; i++) {
        uint64_t key = samples->of[i].key;
        if (samples->of[i].state == SAMPLE_ANSWERED) {
            number_map_set(&votes, key, number_map_get(&votes, key) + 1);
        }
    }

    for (size_t i = 0; i < samples->count; i++) {
        ratings[i] = (double)number_map_get(&votes, samples->of[i].key);
    }
    number_map_free(&votes);
}

/* Minimum Bayes risk (Eikema and Aziz, 2020): the sum of an answer's chrF against every answer. */
static void rate_by_agreement(const struct samples *samples, double *ratings)
{
    struct chrf_grams *grams = memory_allocate(samples->count, sizeof *grams);
    for (size_t i = 0; i < samples->count; i++) {
        const struct buffer *answer = &samples->of[i].answer;
        grams[i] = chrf_grams_of((struct text){buffer_string(answer), answer->size});
    }

    for (size_t i = 0; i < samples->count; i++) {
        ratings[i] = 0;
        for (size_t j = 0; j < samples->count; j++) {
            struct chrf_counts counts = chrf_compare(&grams[i], &grams[j]);
            ratings[i] += chrf_score(&counts);
        }
    }

    for (size_t i = 0; i < samples->count; i++) {
        chrf_grams_free(&grams[i]);
    }
    free(grams);
}

const struct selector selector_vote = {.name = "vote", .rate = rate_by_votes};
const struct selector selector_score = {.name = "score", .rate = rate_by_score};
const struct selector selector_judge = {.name = "judge", .rate = rate_by_judge};
static const struct selector selector_logprob = {.name = "logprob", .rate = rate_by_logprob};
static const struct selector selector_mbr = {
    .name = "mbr", .most_samples = 1024, .rate = rate_by_agreement};

const struct selector *selector_at(size_t index)
{
    static const struct selector *const selectors[] = {
        &selector_logprob, &selector_score, &selector_judge, &selector_vote, &selector_mbr,
    };
    return index < ARRAY_LENGTH(selectors) ? selectors[index] : NULL;
}

const struct sample *selector_pick(const struct selector *selector, const struct samples *samples)
{
    double *ratings = memory_allocate(samples->count, sizeof *ratings);
    selector->rate(samples, ratings);

    size_t best = 0;
    for (size_t i = 1; i < samples->count; i++) {
        enum sample_state state = samples->of[i].state;
        bool rates_higher = isnan(ratings[best]) ? !isnan(ratings[i]) : ratings[i] > ratings[best];
        if (state < samples->of[best].state || (state == samples->of[best].state && rates_higher)) {
            best = i;
        }
    }

    free(ratings);
    return &samples->of[best];
}
