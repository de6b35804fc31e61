/* A pass of few rows takes as long as reading the weights, so checking a draft in it is nearly
 * free. A pass of many is bound by arithmetic, and a wrong guess then costs as much as a real
 * token. */
#include "decoding/draft/depth.h"

#include <math.h>

/* The rows at which a CPU's arithmetic takes as long as its reading of the weights. */
static const double balanced_rows = 14;

/* The model of cost is rough, so a draft must promise this much more than none. */
static const double required_gain = 1.08;

/* The prior is optimistic, so that even a large draft model is tried. */
static const double prior_rate = 0.9;
static const double prior_checks = 5;

/* The weight that older drafts keep after each new one. */
static const double decay = 0.9;

void acceptance_record(struct acceptance *record, size_t accepted, bool was_rejected)
{
    record->accepted = record->accepted * decay + (double)accepted;
    record->checked = record->checked * decay + (double)accepted + was_rejected;
}

double acceptance_rate(const struct acceptance *record)
{
    return (record->accepted + prior_rate * prior_checks) / (record->checked + prior_checks);
}

size_t acceptance_depth_limit(const struct acceptance *record)
{
    return 1 + (size_t)(2 * record->accepted);
}

/* In units of one reading of the model's weights. */
static double pass_cost(size_t rows)
{
    double arithmetic = (double)rows / balanced_rows;
    return sqrt(1 + arithmetic * arithmetic);
}

size_t depth_choose(const struct depth_inputs *inputs)
{
    size_t lanes = inputs->busy_lanes;
    const struct draft_price *price = &inputs->price;

    double catch_up_cost =
        price->weight_share * (double)(price->catch_up_rows * lanes) / balanced_rows;
    double catch_up_per_token = catch_up_cost / (double)inputs->remaining_tokens;

    size_t best_depth = 0;
    double best_cost = pass_cost(lanes) / required_gain;
    double tokens = 1;
    double chance = 1;

    for (size_t depth = 1; depth <= inputs->limit; depth++) {
        chance *= inputs->acceptance_rate;
        tokens += chance;

        double drafting = (double)depth * price->weight_share * pass_cost(lanes);
        double cost = (drafting + pass_cost(lanes * (depth + 1))) / tokens + catch_up_per_token;
        if (cost < best_cost) {
            best_depth = depth;
            best_cost = cost;
        }
    }
    return best_depth;
}
