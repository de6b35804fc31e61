/* What one prompt's results at one point add up to. Every measure is a function of these sums. */
#pragma once

enum {
    SUM_MOST_LABELS = 12,
    SUM_CHRF_ORDERS = 6,
};

enum sum_id {
    SUM_RESULTS,
    SUM_FAILURES,

    /* The rest count only results without an error. */
    SUM_TEXTS,
    SUM_STOPPED,
    SUM_CUT_SHORT,
    SUM_TOKENS,
    SUM_ANSWER_TOKENS,
    SUM_REASONED, /* texts that have reasoning */
    SUM_REASONING_TOKENS,
    SUM_SURPRISAL, /* in nats */
    SUM_PROMPT_TOKENS,
    SUM_PROMPT_SURPRISAL,
    SUM_WORDS,

    /* Word n-grams: all, those that came earlier in their text, and the others. */
    SUM_GRAMS_2,
    SUM_GRAMS_3,
    SUM_GRAMS_4,
    SUM_REPEATED_2,
    SUM_REPEATED_3,
    SUM_REPEATED_4,
    SUM_FRESH_2,
    SUM_FRESH_3,
    SUM_FRESH_4,

    /* Word n-grams of all the samples together, if there are several: all, and the distinct. */
    SUM_POOLED_1,
    SUM_POOLED_2,
    SUM_POOLED_3,
    SUM_DISTINCT_1,
    SUM_DISTINCT_2,
    SUM_DISTINCT_3,

    SUM_COMPARED, /* with a reference */
    SUM_MATCHED,
    SUM_DRAFTED,
    SUM_ACCEPTED,
    SUM_TIMED_TOKENS,
    SUM_SECONDS,
    SUM_SELF_BLEU,
    SUM_SELF_BLEU_TEXTS,
    SUM_JUDGE_TOKENS,
    SUM_JUDGE_SURPRISAL,
    SUM_SCORED,
    SUM_SCORE,

    /* Those of the task count failed results too. */
    SUM_GRADED,
    SUM_RIGHT,
    SUM_UNANSWERED,
    SUM_OVERLAPPED, /* results that have a token F1 */
    SUM_TOKEN_F1,
    SUM_PASS_PROMPTS,
    SUM_PASS,
    SUM_VOTES,
    SUM_VOTES_RIGHT,

    /* For each label: twice its right answers, and how often it was expected plus given. */
    SUM_LABEL_HITS,
    SUM_LABEL_USES = SUM_LABEL_HITS + SUM_MOST_LABELS,

    /* For each length of character n-gram: those of answers, of references, and of both. */
    SUM_CHRF_GIVEN = SUM_LABEL_USES + SUM_MOST_LABELS,
    SUM_CHRF_EXPECTED = SUM_CHRF_GIVEN + SUM_CHRF_ORDERS,
    SUM_CHRF_SHARED = SUM_CHRF_EXPECTED + SUM_CHRF_ORDERS,
    SUM_COUNT = SUM_CHRF_SHARED + SUM_CHRF_ORDERS,
};

struct sums {
    double of[SUM_COUNT];
};
