/* Eta sampling: epsilon sampling with a floor that falls as the entropy rises (Hewitt et al.,
 * 2022). */
#include <math.h>

#include "base/exact.h"
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "eta_cutoff",
    .placeholder = "P",
    .help = "like epsilon_cutoff, with a floor that falls as the entropy rises",
    .baseline = "0",
    .type = &setting_type_real,
    .highest = 1,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    double total = 0;
    double entropy = candidates_entropy(set, &total);

    double epsilon = context->values[0].real;
    double eta = fmin(epsilon, sqrt(epsilon) * exact_exp(-entropy));
    candidates_keep_ratio(set, eta * total);
}

const struct rule rule_eta_cutoff = {
    .name = "eta_cutoff",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
