#include "results/report/accumulator.h"

#include "base/bounds.h"
#include "results/report/self_bleu.h"

enum {
    /* The texts of a prompt that distinct-n and self-BLEU look at. It bounds memory. */
    MOST_POOLED_TEXTS = 1000,
};

void accumulator_add_text(struct accumulator *accumulator, struct text text)
{
    double *sums = accumulator->sums.of;
    struct words *words = &accumulator->words;
    sums[SUM_TEXTS]++;
    sums[SUM_WORDS] += (double)words_add_text(words, text);

    for (size_t n = 2; n <= 4; n++) {
        struct gram_count count = words_count_grams(words, words->text_count - 1, n);
        sums[SUM_GRAMS_2 + n - 2] += (double)count.all;
        sums[SUM_FRESH_2 + n - 2] += (double)count.distinct;
        sums[SUM_REPEATED_2 + n - 2] += (double)(count.all - count.distinct);
    }
    words_truncate(words, size_min(words->text_count, MOST_POOLED_TEXTS));
}

static void add_provenance(double *sums, const Sheaf__Result *result)
{
    const Sheaf__Provenance *provenance = result->provenance;
    sums[SUM_DRAFTED] += provenance->drafted;
    sums[SUM_ACCEPTED] += provenance->accepted;

    if (result->completion_tokens > 0) {
        sums[SUM_TIMED_TOKENS] += result->completion_tokens;
        sums[SUM_SECONDS] += provenance->seconds;
    }
}

void accumulator_add_result(struct accumulator *accumulator, const Sheaf__Result *result)
{
    double *sums = accumulator->sums.of;
    sums[SUM_RESULTS]++;
    if (result->error != NULL) {
        sums[SUM_FAILURES]++;
        return;
    }

    bool has_stopped = result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    sums[has_stopped ? SUM_STOPPED : SUM_CUT_SHORT]++;
    sums[SUM_TOKENS] += result->completion_tokens;
    sums[SUM_SURPRISAL] -= result->logprob;

    sums[SUM_ANSWER_TOKENS] += (double)result->completion_tokens - result->reasoning_tokens;
    if (result->has_reasoning) {
        sums[SUM_REASONED]++;
        sums[SUM_REASONING_TOKENS] += result->reasoning_tokens;
    }

    for (size_t i = 1; i < result->n_prompt_logprobs; i++) {
        sums[SUM_PROMPT_TOKENS]++;
        sums[SUM_PROMPT_SURPRISAL] -= result->prompt_logprobs[i];
    }
    if (result->provenance != NULL) {
        add_provenance(sums, result);
    }
}

void accumulator_add_comparison(struct accumulator *accumulator, bool is_match)
{
    accumulator->sums.of[SUM_COMPARED]++;
    accumulator->sums.of[SUM_MATCHED] += is_match;
}

struct sums accumulator_end_prompt(struct accumulator *accumulator, const struct sums *baseline)
{
    struct sums sums = accumulator->sums;

    /* A lone text would look varied, having no other to repeat. */
    if (accumulator->words.text_count > 1) {
        for (size_t n = 1; n <= 3; n++) {
            struct gram_count count = words_count_grams(&accumulator->words, 0, n);
            sums.of[SUM_POOLED_1 + n - 1] = (double)count.all;
            sums.of[SUM_DISTINCT_1 + n - 1] = (double)count.distinct;
        }
        sums.of[SUM_SELF_BLEU] = self_bleu_sum(&accumulator->words);
        sums.of[SUM_SELF_BLEU_TEXTS] = (double)accumulator->words.text_count;
    }

    for (enum measure_id id = 0; id < MEASURE_COUNT; id++) {
        interval_add(&accumulator->values[id], measure_get(id), &sums);
        if (baseline != NULL) {
            interval_add_pair(&accumulator->differences[id], measure_get(id), &sums, baseline);
        }
    }

    accumulator->sums = (struct sums){0};
    words_truncate(&accumulator->words, 0);
    return sums;
}

void accumulator_free(struct accumulator *accumulator)
{
    words_free(&accumulator->words);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        interval_free(&accumulator->values[i]);
        interval_free(&accumulator->differences[i]);
    }
}
