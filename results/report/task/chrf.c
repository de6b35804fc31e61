#include "results/report/task/chrf.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/utf8.h"

static const double BETA_SQUARED = 4;

static size_t count_of(const struct chrf_grams *grams, size_t order)
{
    return grams->length > order ? grams->length - order : 0;
}

struct chrf_grams chrf_grams_of(struct text text)
{
    struct chrf_grams grams = {0};
    int32_t *characters = memory_allocate(text.size, sizeof *characters);
    for (size_t offset = 0; offset < text.size;) {
        characters[grams.length] = utf8_next(text.bytes, &offset);
        grams.length += !words_is_space(characters[grams.length]);
    }

    grams.hashes = memory_allocate(SUM_CHRF_ORDERS * grams.length, sizeof *grams.hashes);
    for (size_t order = 0; order < SUM_CHRF_ORDERS; order++) {
        uint64_t *hashes = grams.hashes + order * grams.length;
        for (size_t i = 0; i < count_of(&grams, order); i++) {
            hashes[i] = hash_checksum(characters + i, (order + 1) * sizeof *characters, 0);
        }
        words_sort_hashes(hashes, count_of(&grams, order));
    }

    free(characters);
    return grams;
}

void chrf_grams_free(struct chrf_grams *grams)
{
    free(grams->hashes);
    *grams = (struct chrf_grams){0};
}

struct chrf_counts chrf_compare(const struct chrf_grams *answer, const struct chrf_grams *reference)
{
    /* A length that the reference is too short for says nothing of the answer. */
    struct chrf_counts counts = {0};
    for (size_t order = 0; order < SUM_CHRF_ORDERS && order < reference->length; order++) {
        size_t given = count_of(answer, order);
        size_t expected = count_of(reference, order);
        counts.given[order] = (double)given;
        counts.expected[order] = (double)expected;
        counts.shared[order] =
            (double)words_count_shared(answer->hashes + order * answer->length, given,
                                       reference->hashes + order * reference->length, expected);
    }
    return counts;
}

double chrf_score(const struct chrf_counts *counts)
{
    double ratios[CHRF_RATIOS];
    for (size_t order = 0; order < SUM_CHRF_ORDERS; order++) {
        bool is_known = counts->given[order] > 0;
        ratios[2 * order] = is_known ? counts->shared[order] / counts->given[order] : NAN;
        ratios[2 * order + 1] = is_known ? counts->shared[order] / counts->expected[order] : NAN;
    }

    double slopes[CHRF_RATIOS];
    return chrf_combine(ratios, slopes);
}

double chrf_combine(const double *ratios, double *slopes)
{
    double precision = 0;
    double recall = 0;
    size_t orders = 0;
    for (; orders < SUM_CHRF_ORDERS && !isnan(ratios[2 * orders]); orders++) {
        precision += ratios[2 * orders];
        recall += ratios[2 * orders + 1];
    }
    if (precision == 0) {
        return 0;
    }

    double below = BETA_SQUARED * precision + recall;
    double scale = (1 + BETA_SQUARED) / (double)orders / below;
    for (size_t order = 0; order < orders; order++) {
        slopes[2 * order] = scale * recall * recall / below;
        slopes[2 * order + 1] = scale * BETA_SQUARED * precision * precision / below;
    }
    return scale * precision * recall;
}
