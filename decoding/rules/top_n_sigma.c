/* Top-n-sigma: keep the scores within n standard deviations of the best (Tang et al., 2024). */
#include <math.h>

#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "top_n_sigma",
    .placeholder = "N",
    .help = "keep tokens whose score is within N standard deviations of the best; 0 is off",
    .baseline = "0",
    .type = &setting_type_real,
    .highest = 1000,
};

/* Of the survivors. Measuring from the best keeps large scores from costing digits. */
static double deviation_of(const struct candidates *set)
{
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (size_t id = 0; id < set->count; id++) {
        if (isfinite(set->scores[id])) {
            double gap = (double)set->best - set->scores[id];
            count += 1;
            sum += gap;
            squares += gap * gap;
        }
    }

    double mean = sum / count;
    return sqrt(fmax(squares / count - mean * mean, 0));
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    double lowest = set->best - context->values[0].real * deviation_of(set);
    candidates_keep_above_by(set, set->scores, nextafter(lowest, -INFINITY));
}

const struct rule rule_top_n_sigma = {
    .name = "top_n_sigma",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
