#include "results/report/measures.h"

#include <assert.h>
#include <math.h>

static const struct measure measures[MEASURE_COUNT] = {
    [MEASURE_FAILURES] =
        {
            .name = "failures",
            .label = "failures",
            .help = "The share of results that are errors. No other measure counts those.",
            .kind = MEASURE_KIND_OUTCOME,
            .ratios = {{SUM_FAILURES, SUM_RESULTS}},
            .ratio_count = 1,
        },
    [MEASURE_LENGTH] =
        {
            .name = "tokens",
            .label = "tokens",
            .help = "The mean length of a text in tokens, with any end-of-text token.",
            .kind = MEASURE_KIND_AMOUNT,
            .ratios = {{SUM_ANSWER_TOKENS, SUM_TEXTS}},
            .ratio_count = 1,
        },
    [MEASURE_WORDS] =
        {
            .name = "words",
            .label = "words",
            .help = "The mean length of a text in words, which white space separates.",
            .kind = MEASURE_KIND_AMOUNT,
            .ratios = {{SUM_WORDS, SUM_TEXTS}},
            .ratio_count = 1,
        },
    [MEASURE_REASONING] =
        {
            .name = "reasoning_tokens",
            .label = "thinking",
            .help = "The mean number of tokens before the answer, where the model thought.",
            .kind = MEASURE_KIND_AMOUNT,
            .ratios = {{SUM_REASONING_TOKENS, SUM_REASONED}},
            .ratio_count = 1,
        },
    [MEASURE_FINISH_STOP] =
        {
            .name = "finish_stop",
            .label = "stopped",
            .help = "The share of texts that ended at an end-of-text token or a stop.",
            .kind = MEASURE_KIND_OUTCOME,
            .ratios = {{SUM_STOPPED, SUM_TEXTS}},
            .ratio_count = 1,
        },
    [MEASURE_FINISH_LENGTH] =
        {
            .name = "finish_length",
            .label = "at limit",
            .help = "The share of texts that ran to max_tokens or to the end of the context.",
            .kind = MEASURE_KIND_OUTCOME,
            .ratios = {{SUM_CUT_SHORT, SUM_TEXTS}},
            .ratio_count = 1,
        },
    [MEASURE_PERPLEXITY] =
        {
            .name = "perplexity",
            .label = "perplexity",
            .help = "How surprising the texts are to the model itself, per token, before any rule.",
            .kind = MEASURE_KIND_EXPONENTIAL,
            .ratios = {{SUM_SURPRISAL, SUM_TOKENS}},
            .ratio_count = 1,
        },
    [MEASURE_PROMPT_PERPLEXITY] =
        {
            .name = "prompt_perplexity",
            .label = "prompt perplexity",
            .help = "How surprising the prompts are to the model, per token after the first.",
            .kind = MEASURE_KIND_EXPONENTIAL,
            .ratios = {{SUM_PROMPT_SURPRISAL, SUM_PROMPT_TOKENS}},
            .ratio_count = 1,
        },
    [MEASURE_REP_2] =
        {
            .name = "rep_2",
            .label = "rep-2",
            .help = "The share of word pairs that came earlier in the same text.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_REPEATED_2, SUM_GRAMS_2}},
            .ratio_count = 1,
        },
    [MEASURE_REP_3] =
        {
            .name = "rep_3",
            .label = "rep-3",
            .help = "The share of runs of three words that came earlier in the same text.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_REPEATED_3, SUM_GRAMS_3}},
            .ratio_count = 1,
        },
    [MEASURE_REP_4] =
        {
            .name = "rep_4",
            .label = "rep-4",
            .help = "The share of runs of four words that came earlier in the same text.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_REPEATED_4, SUM_GRAMS_4}},
            .ratio_count = 1,
        },
    [MEASURE_DIVERSITY] =
        {
            .name = "diversity",
            .label = "diversity",
            .help = "The product of the complements of rep-2, rep-3 and rep-4.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_FRESH_2, SUM_GRAMS_2},
                       {SUM_FRESH_3, SUM_GRAMS_3},
                       {SUM_FRESH_4, SUM_GRAMS_4}},
            .ratio_count = 3,
        },
    [MEASURE_DISTINCT_1] =
        {
            .name = "distinct_1",
            .label = "distinct-1",
            .help = "Distinct words as a share of all, across the samples of a prompt.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_DISTINCT_1, SUM_POOLED_1}},
            .ratio_count = 1,
        },
    [MEASURE_DISTINCT_2] =
        {
            .name = "distinct_2",
            .label = "distinct-2",
            .help = "Distinct word pairs as a share of all, across the samples of a prompt.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_DISTINCT_2, SUM_POOLED_2}},
            .ratio_count = 1,
        },
    [MEASURE_DISTINCT_3] =
        {
            .name = "distinct_3",
            .label = "distinct-3",
            .help = "Distinct runs of three words as a share of all, across a prompt's samples.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_DISTINCT_3, SUM_POOLED_3}},
            .ratio_count = 1,
        },
    [MEASURE_EXACT_MATCH] =
        {
            .name = "exact_match",
            .label = "exact match",
            .help = "The share of texts that equal their reference, but for white space around.",
            .kind = MEASURE_KIND_OUTCOME,
            .ratios = {{SUM_MATCHED, SUM_COMPARED}},
            .ratio_count = 1,
        },
    [MEASURE_ACCEPTANCE] =
        {
            .name = "draft_acceptance",
            .label = "draft acceptance",
            .help = "The share of drafted tokens that the model accepted.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_ACCEPTED, SUM_DRAFTED}},
            .ratio_count = 1,
        },
    [MEASURE_SPEED] =
        {
            .name = "tokens_per_second",
            .label = "tokens/s",
            .help = "The speed of one text while it shared a worker with others. It varies by run.",
            .kind = MEASURE_KIND_TIMING,
            .ratios = {{SUM_TIMED_TOKENS, SUM_SECONDS}},
            .ratio_count = 1,
        },
};

const struct measure *measure_get(enum measure_id id)
{
    assert(id < MEASURE_COUNT);
    return &measures[id];
}

bool measure_is_share(const struct measure *measure)
{
    return measure->kind == MEASURE_KIND_SHARE || measure->kind == MEASURE_KIND_OUTCOME;
}

void measure_append_number(const struct measure *measure, double number, struct buffer *out)
{
    if (isnan(number)) {
        buffer_append_byte(out, '-');
    } else if (measure_is_share(measure)) {
        buffer_append_format(out, "%.1f", 100 * number);
    } else if (fabs(number) >= 1e7) {
        buffer_append_format(out, "%.2e", number);
    } else if (fabs(number) >= 1000) {
        buffer_append_format(out, "%.0f", number);
    } else {
        bool is_fine = measure->kind == MEASURE_KIND_EXPONENTIAL && fabs(number) < 100;
        buffer_append_format(out, "%.*f", is_fine ? 2 : 1, number);
    }
}
