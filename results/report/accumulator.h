/* Adds up one point's results, prompt by prompt. Zero-initialised is empty. */
#pragma once

#include <stdbool.h>

#include "results/report/interval.h"
#include "results/report/report_data.h"
#include "results/report/words.h"
#include "sheaf.pb-c.h"

struct accumulator {
    /* Of the prompt at hand. */
    struct sums sums;
    struct words words;

    /* Of the prompts before it. */
    struct moments values[MEASURE_COUNT];
    struct moments differences[MEASURE_COUNT];
};

/* Adds what the words of a text show. */
void accumulator_add_text(struct accumulator *accumulator, struct text text);

/* Adds all else that a result shows by itself. */
void accumulator_add_result(struct accumulator *accumulator, const Sheaf__Result *result);

void accumulator_add_comparison(struct accumulator *accumulator, bool is_match);

/* Ends the prompt, and returns its sums. `baseline` is the first point's, or NULL in that point. */
struct sums accumulator_end_prompt(struct accumulator *accumulator, const struct sums *baseline);

void accumulator_free(struct accumulator *accumulator);
