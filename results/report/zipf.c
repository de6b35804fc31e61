#include "results/report/zipf.h"

#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "results/report/interval.h"

enum {
    GROUPS = 20,
    MOST_RANKS = 5000,

    /* These bound memory. */
    MOST_TOKENS_OF_A_POINT = 1 << 20,
    MOST_TOKENS = 1 << 24,
};

/* A variance below this is rounding. */
static const double LEAST_VARIANCE = 1e-24;

/* A point's first tokens. */
struct corpus {
    uint32_t *entries; /* a token's id times GROUPS, plus its prompt's group */
    size_t count;
    size_t capacity;

    bool has_group[GROUPS];
    uint64_t prompts;
    uint64_t last_index;
};

struct zipf {
    struct corpus *corpora;
    size_t count;
    size_t most_tokens;
};

struct fits {
    double whole;
    double without[GROUPS];
};

struct zipf *zipf_create(size_t point_count)
{
    struct zipf *zipf = memory_allocate(1, sizeof *zipf);
    zipf->corpora = memory_allocate(point_count, sizeof *zipf->corpora);
    zipf->count = point_count;
    zipf->most_tokens = size_min(MOST_TOKENS_OF_A_POINT, MOST_TOKENS / point_count);
    return zipf;
}

void zipf_free(struct zipf *zipf)
{
    if (zipf == NULL) {
        return;
    }

    for (size_t i = 0; i < zipf->count; i++) {
        free(zipf->corpora[i].entries);
    }
    free(zipf->corpora);
    free(zipf);
}

void zipf_add(struct zipf *zipf, size_t place, const Sheaf__Result *result)
{
    struct corpus *corpus = &zipf->corpora[place];
    size_t first = size_min(result->reasoning_tokens, result->n_token_ids);
    size_t count = size_min(result->n_token_ids - first, zipf->most_tokens - corpus->count);
    if (count == 0) {
        return;
    }

    uint32_t group = (uint32_t)(result->index % GROUPS);
    corpus->has_group[group] = true;
    corpus->prompts += corpus->count == 0 || corpus->last_index != result->index;
    corpus->last_index = result->index;

    corpus->entries = memory_grow(corpus->entries, &corpus->capacity, corpus->count + count,
                                  sizeof *corpus->entries);
    for (size_t i = 0; i < count; i++) {
        corpus->entries[corpus->count++] = (uint32_t)result->token_ids[first + i] * GROUPS + group;
    }
}

static int compare_descending(const void *first, const void *second)
{
    uint32_t one = *(const uint32_t *)first;
    uint32_t other = *(const uint32_t *)second;
    return (one < other) - (one > other);
}

static double fit_frequencies(uint32_t *frequencies, size_t count)
{
    if (count < 2) {
        return NAN;
    }
    qsort(frequencies, count, sizeof *frequencies, compare_descending);
    count = size_min(count, MOST_RANKS);

    double mean = lgamma((double)count + 1) / (double)count; /* of the ranks' logarithms */
    double squares = 0;
    double products = 0;
    for (size_t i = 0; i < count; i++) {
        double deviation = log((double)i + 1) - mean;
        squares += deviation * deviation;
        products += deviation * log((double)frequencies[0] / frequencies[i]);
    }
    return products / squares;
}

/* The entries are sorted. A `left_out` of GROUPS leaves out none. */
static double fit(const struct corpus *corpus, uint32_t left_out)
{
    uint32_t *frequencies = memory_allocate(corpus->count, sizeof *frequencies);
    size_t count = 0;
    uint32_t token = 0;
    for (size_t i = 0; i < corpus->count; i++) {
        uint32_t entry = corpus->entries[i];
        if (entry % GROUPS != left_out) {
            count += count == 0 || entry / GROUPS != token;
            token = entry / GROUPS;
            frequencies[count - 1]++;
        }
    }

    double coefficient = fit_frequencies(frequencies, count);
    free(frequencies);
    return coefficient;
}

static struct fits fit_all(struct corpus *corpus)
{
    if (corpus->count > 1) {
        qsort(corpus->entries, corpus->count, sizeof *corpus->entries, compare_descending);
    }

    struct fits fits = {.whole = fit(corpus, GROUPS)};
    for (uint32_t group = 0; group < GROUPS; group++) {
        fits.without[group] = corpus->has_group[group] ? fit(corpus, group) : fits.whole;
    }
    return fits;
}

static struct report_estimate jackknife(const struct fits *fits, const struct corpus *corpus)
{
    double count = 0;
    double sum = 0;
    for (size_t group = 0; group < GROUPS; group++) {
        count += corpus->has_group[group];
        sum += corpus->has_group[group] ? fits->without[group] : 0;
    }

    double variance = 0;
    for (size_t group = 0; group < GROUPS; group++) {
        if (corpus->has_group[group]) {
            variance += pow(fits->without[group] - sum / count, 2) * (count - 1) / count;
        }
    }

    struct report_estimate estimate = interval_from_variance(
        fits->whole, variance > LEAST_VARIANCE ? variance : 0, (uint64_t)count - 1);
    estimate.prompts = corpus->prompts;
    return estimate;
}

static struct report_estimate difference_of(struct fits own, const struct corpus *corpus,
                                            const struct fits *first, const struct corpus *baseline)
{
    struct corpus both = {.prompts = size_min(corpus->prompts, baseline->prompts)};
    own.whole -= first->whole;
    for (size_t group = 0; group < GROUPS; group++) {
        own.without[group] -= first->without[group];
        both.has_group[group] = corpus->has_group[group] || baseline->has_group[group];
    }
    return jackknife(&own, &both);
}

void zipf_estimate(struct zipf *zipf, struct report *report)
{
    struct fits first = fit_all(&zipf->corpora[0]);
    for (size_t i = 0; i < zipf->count; i++) {
        struct corpus *corpus = &zipf->corpora[i];
        struct fits fits = i == 0 ? first : fit_all(corpus);

        struct report_point *point = &report->points[i];
        struct report_estimate *value = &point->values[MEASURE_ZIPF];
        *value = jackknife(&fits, corpus);
        value->low = value->low < 0 ? 0 : value->low;
        point->differences[MEASURE_ZIPF] =
            i == 0 ? interval_unknown() : difference_of(fits, corpus, &first, &zipf->corpora[0]);
    }
}
