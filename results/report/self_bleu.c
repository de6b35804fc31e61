#include "results/report/self_bleu.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/memory.h"

enum {
    ORDERS = 4
};

static const double LEAST_MATCHES = 0.1;

struct occurrence {
    uint64_t gram;
    size_t text;
};

static int compare_occurrences(const void *first, const void *second)
{
    const struct occurrence *one = first;
    const struct occurrence *other = second;
    if (one->gram != other->gram) {
        return one->gram < other->gram ? -1 : 1;
    }
    return (one->text > other->text) - (one->text < other->text);
}

static size_t length_of(const struct words *words, size_t text)
{
    return words->ends[text] - (text == 0 ? 0 : words->ends[text - 1]);
}

/* Takes away the occurrences of one n-gram that no other text can match. Only the text that has it
 * most often has any: those beyond the runner-up's count. Returns how many occurrences it has. */
static size_t clip_gram(const struct occurrence *occurrences, size_t count, size_t *matches)
{
    size_t leader = 0;
    size_t most = 0;
    size_t second = 0;

    size_t end = 0;
    while (end < count && occurrences[end].gram == occurrences[0].gram) {
        size_t begin = end;
        while (end < count && compare_occurrences(&occurrences[end], &occurrences[begin]) == 0) {
            end++;
        }

        second = size_max(second, size_min(most, end - begin));
        if (end - begin > most) {
            most = end - begin;
            leader = occurrences[begin].text;
        }
    }

    matches[leader] -= most - second;
    return end;
}

/* Fills in, for each text, how many of its n-grams the others match. */
static void count_matches(const struct words *words, size_t n, size_t *matches)
{
    struct occurrence *occurrences = memory_allocate(words->count, sizeof *occurrences);
    size_t count = 0;
    for (size_t text = 0; text < words->text_count; text++) {
        size_t end = words->ends[text];
        for (size_t i = end - length_of(words, text); i + n <= end; i++) {
            uint64_t gram = hash_checksum(words->hashes + i, n * sizeof *words->hashes, 0);
            occurrences[count++] = (struct occurrence){gram, text};
            matches[text]++;
        }
    }

    qsort(occurrences, count, sizeof *occurrences, compare_occurrences);
    for (size_t done = 0; done < count;) {
        done += clip_gram(occurrences + done, count - done, matches);
    }
    free(occurrences);
}

/* Of the other texts. Of two that are equally near, it is the shorter. */
static double nearest_length(const struct words *words, size_t text)
{
    double own = (double)length_of(words, text);
    double nearest = INFINITY;
    for (size_t i = 0; i < words->text_count; i++) {
        double length = (double)length_of(words, i);
        double gain = fabs(nearest - own) - fabs(length - own);
        if (i != text && (gain > 0 || (gain == 0 && length < nearest))) {
            nearest = length;
        }
    }
    return nearest;
}

/* `matches` is [ORDERS, texts]. */
static double bleu_of(const struct words *words, size_t text, const size_t *matches)
{
    if (matches[text] == 0) {
        return 0;
    }

    double length = (double)length_of(words, text);
    double logarithm = fmin(0, 1 - nearest_length(words, text) / length);
    for (size_t order = 0; order < ORDERS; order++) {
        double matched = fmax((double)matches[order * words->text_count + text], LEAST_MATCHES);
        logarithm += log(matched / fmax(length - (double)order, 1)) / ORDERS;
    }
    return exp(logarithm);
}

double self_bleu_sum(const struct words *words)
{
    size_t *matches = memory_allocate(ORDERS * words->text_count, sizeof *matches);
    for (size_t order = 0; order < ORDERS; order++) {
        count_matches(words, order + 1, matches + order * words->text_count);
    }

    double sum = 0;
    for (size_t text = 0; text < words->text_count; text++) {
        sum += bleu_of(words, text, matches);
    }
    free(matches);
    return sum;
}
