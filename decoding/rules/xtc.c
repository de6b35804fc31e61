/* XTC, "exclude top choices": at some positions, drop every likely token but the least likely of
 * them, as llama.cpp does. Which positions depends on the stream alone, so a drafter agrees. */
#include "base/exact.h"
#include "base/memory.h"
#include "decoding/rules/rule.h"

/* The places of its settings. */
enum {
    PROBABILITY,
    THRESHOLD,
};

static const struct setting_condition with_xtc = {.text = "xtc_probability",
                                                  .changed = "xtc_probability"};

static const struct setting settings[] = {
    {
        .name = "xtc_probability",
        .placeholder = "P",
        .help = "with probability P, drop all the likely tokens but the least likely of them",
        .baseline = "0",
        .type = &setting_type_real,
        .highest = 1,
    },
    {
        .name = "xtc_threshold",
        .placeholder = "P",
        .help = "the probability from which XTC counts a token as likely",
        .baseline = "0.1",
        .needs = &with_xtc,
        .type = &setting_type_real,
        .excludes_lowest = true,
        .highest = 0.5,
    },
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    double draw = noise_uniform(context->request->stream, "xtc", context->sequence->count);
    if (draw >= context->values[PROBABILITY].real) {
        return;
    }

    double lowest_gap = exact_log(context->values[THRESHOLD].real * candidates_total(set));
    token_id least = -1;
    for (token_id id = 0; candidates_has(set, id); id++) {
        if ((double)set->scores[id] - set->best < lowest_gap) {
            continue;
        }

        /* Of two equals, the higher id ranks as the less likely. */
        if (least < 0) {
            least = id;
        } else if (set->scores[id] <= set->scores[least]) {
            candidates_ban(set, least);
            least = id;
        } else {
            candidates_ban(set, id);
        }
    }
}

const struct rule rule_xtc = {
    .name = "xtc_probability",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = settings, .count = ARRAY_LENGTH(settings)},
    .apply = apply,
    .keeps_best = true,
    .is_random = true,
};
