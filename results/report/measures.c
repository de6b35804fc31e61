#include "results/report/measures.h"

#include <assert.h>
#include <math.h>

#include "results/report/task/chrf.h"

#define LABEL_F1(label)                                                                            \
    {                                                                                              \
        SUM_LABEL_HITS + (label), SUM_LABEL_USES + (label)                                         \
    }

/* Precision, and then recall. */
#define CHRF_ORDER(order)                                                                          \
    {SUM_CHRF_SHARED + (order), SUM_CHRF_GIVEN + (order)},                                         \
    {                                                                                              \
        SUM_CHRF_SHARED + (order), SUM_CHRF_EXPECTED + (order)                                     \
    }

/* A label that was neither expected nor given has no F1. */
static double mean_of_known(const double *ratios, double *slopes)
{
    double sum = 0;
    double count = 0;
    for (size_t i = 0; i < SUM_MOST_LABELS; i++) {
        sum += isnan(ratios[i]) ? 0 : ratios[i];
        count += !isnan(ratios[i]);
    }
    if (count == 0) {
        return NAN;
    }

    for (size_t i = 0; i < SUM_MOST_LABELS; i++) {
        slopes[i] = 1 / count;
    }
    return sum / count;
}

static const struct measure measures[MEASURE_COUNT] = {
    [MEASURE_ACCURACY] =
        {
            .name = "accuracy",
            .label = "accuracy",
            .help = "The share of right answers. A failed, cut or missing answer is wrong.",
            .kind = MEASURE_KIND_OUTCOME,
            .ratios = {{SUM_RIGHT, SUM_GRADED}},
            .ratio_count = 1,
        },
    [MEASURE_UNANSWERED] =
        {
            .name = "unanswered",
            .label = "no answer",
            .help = "The share of results that failed, were cut, or held no answer.",
            .kind = MEASURE_KIND_OUTCOME,
            .is_lower_better = true,
            .ratios = {{SUM_UNANSWERED, SUM_GRADED}},
            .ratio_count = 1,
        },
    [MEASURE_PASS_AT_K] =
        {
            .name = "pass_at_k",
            .label = "pass@k",
            .help = "The chance that at least one of k samples of a prompt is right.",
            .kind = MEASURE_KIND_OUTCOME,
            .needs_both = true,
            .ratios = {{SUM_PASS, SUM_PASS_PROMPTS}},
            .ratio_count = 1,
        },
    [MEASURE_MAJORITY] =
        {
            .name = "majority_vote",
            .label = "majority",
            .help = "The share of prompts whose commonest answer is right.",
            .kind = MEASURE_KIND_OUTCOME,
            .needs_both = true,
            .ratios = {{SUM_VOTES_RIGHT, SUM_VOTES}},
            .ratio_count = 1,
        },
    [MEASURE_TOKEN_F1] =
        {
            .name = "token_f1",
            .label = "token F1",
            .help = "The overlap of an answer's words with its reference's, as in SQuAD.",
            .kind = MEASURE_KIND_SHARE,
            .ratios = {{SUM_TOKEN_F1, SUM_OVERLAPPED}},
            .ratio_count = 1,
        },
    [MEASURE_MACRO_F1] =
        {
            .name = "macro_f1",
            .label = "macro F1",
            .help = "The mean of the labels' F1 scores, so a rare label weighs like a common one.",
            .kind = MEASURE_KIND_SHARE,
            .combine = mean_of_known,
            .ratios = {LABEL_F1(0), LABEL_F1(1), LABEL_F1(2), LABEL_F1(3), LABEL_F1(4), LABEL_F1(5),
                       LABEL_F1(6), LABEL_F1(7), LABEL_F1(8), LABEL_F1(9), LABEL_F1(10),
                       LABEL_F1(11)},
            .ratio_count = SUM_MOST_LABELS,
        },
    [MEASURE_CHRF] =
        {
            .name = "chrf",
            .label = "chrF",
            .help = "The overlap of the answers' character n-grams with their references'.",
            .kind = MEASURE_KIND_SHARE,
            .combine = chrf_combine,
            .ratios = {CHRF_ORDER(0), CHRF_ORDER(1), CHRF_ORDER(2), CHRF_ORDER(3), CHRF_ORDER(4),
                       CHRF_ORDER(5)},
            .ratio_count = CHRF_RATIOS,
        },
    [MEASURE_SCORE] =
        {
            .name = "score",
            .label = "score",
            .help = "The mean of the scores that were given in a file.",
            .kind = MEASURE_KIND_REAL,
            .needs_both = true,
            .ratios = {{SUM_SCORE, SUM_SCORED}},
            .ratio_count = 1,
        },
    [MEASURE_JUDGE_PERPLEXITY] =
        {
            .name = "judge_perplexity",
            .label = "judge perplexity",
            .help = "How surprising the texts are to the judge, per token of its own.",
            .kind = MEASURE_KIND_EXPONENTIAL,
            .is_lower_better = true,
            .needs_both = true,
            .ratios = {{SUM_JUDGE_SURPRISAL, SUM_JUDGE_TOKENS}},
            .ratio_count = 1,
        },
    [MEASURE_FAILURES] =
        {
            .name = "failures",
            .label = "failures",
            .help = "The share of results that are errors. The task counts those as wrong.",
            .kind = MEASURE_KIND_OUTCOME,
            .is_lower_better = true,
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
            .is_lower_better = true,
            .ratios = {{SUM_CUT_SHORT, SUM_TEXTS}},
            .ratio_count = 1,
        },
    [MEASURE_PERPLEXITY] =
        {
            .name = "perplexity",
            .label = "perplexity",
            .help = "How surprising the texts are to the model itself, per token, before any rule.",
            .kind = MEASURE_KIND_EXPONENTIAL,
            .is_lower_better = true,
            .ratios = {{SUM_SURPRISAL, SUM_TOKENS}},
            .ratio_count = 1,
        },
    [MEASURE_PROMPT_PERPLEXITY] =
        {
            .name = "prompt_perplexity",
            .label = "prompt perplexity",
            .help = "How surprising the prompts are to the model, per token after the first.",
            .kind = MEASURE_KIND_EXPONENTIAL,
            .is_lower_better = true,
            .ratios = {{SUM_PROMPT_SURPRISAL, SUM_PROMPT_TOKENS}},
            .ratio_count = 1,
        },
    [MEASURE_REP_2] =
        {
            .name = "rep_2",
            .label = "rep-2",
            .help = "The share of word pairs that came earlier in the same text.",
            .kind = MEASURE_KIND_SHARE,
            .is_lower_better = true,
            .ratios = {{SUM_REPEATED_2, SUM_GRAMS_2}},
            .ratio_count = 1,
        },
    [MEASURE_REP_3] =
        {
            .name = "rep_3",
            .label = "rep-3",
            .help = "The share of runs of three words that came earlier in the same text.",
            .kind = MEASURE_KIND_SHARE,
            .is_lower_better = true,
            .ratios = {{SUM_REPEATED_3, SUM_GRAMS_3}},
            .ratio_count = 1,
        },
    [MEASURE_REP_4] =
        {
            .name = "rep_4",
            .label = "rep-4",
            .help = "The share of runs of four words that came earlier in the same text.",
            .kind = MEASURE_KIND_SHARE,
            .is_lower_better = true,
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
    [MEASURE_SELF_BLEU] =
        {
            .name = "self_bleu",
            .label = "self-BLEU",
            .help = "The mean BLEU of a text against the other samples of its prompt.",
            .kind = MEASURE_KIND_SHARE,
            .is_lower_better = true,
            .ratios = {{SUM_SELF_BLEU, SUM_SELF_BLEU_TEXTS}},
            .ratio_count = 1,
        },
    [MEASURE_ZIPF] =
        {
            .name = "zipf",
            .label = "Zipf",
            .help = "How fast the frequency of a token falls with its rank.",
            .kind = MEASURE_KIND_REAL,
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
    } else if (measure->kind == MEASURE_KIND_REAL) {
        buffer_append_format(out, "%#.*g", fabs(number) < 1 ? 3 : 4, number);
    } else {
        bool is_fine = measure->kind == MEASURE_KIND_EXPONENTIAL && fabs(number) < 100;
        buffer_append_format(out, "%.*f", is_fine ? 2 : 1, number);
    }
}
