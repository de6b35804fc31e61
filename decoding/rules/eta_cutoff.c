/* Eta sampling: epsilon sampling with a floor that falls as the entropy rises (Hewitt et al.,
 * 2022). */
#include <math.h>

#include "base/exact.h"
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->eta_cutoff > 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    double total = 0;
    double entropy = candidates_entropy(set, &total);

    double epsilon = context->settings->eta_cutoff;
    double eta = fmin(epsilon, sqrt(epsilon) * exact_exp(-entropy));
    candidates_keep_ratio(set, eta * total);
}

const struct rule rule_eta_cutoff = {
    .name = "eta_cutoff",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
