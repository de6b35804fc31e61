/* What one prompt's results at one point add up to. Every measure is a function of these sums. */
#pragma once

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
    SUM_COUNT,
};

struct sums {
    double of[SUM_COUNT];
};
