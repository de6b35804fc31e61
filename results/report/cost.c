#include "results/report/cost.h"

#include <math.h>

void cost_add(struct cost *cost, const Sheaf__Result *result)
{
    if (result->error != NULL) {
        return;
    }

    if (cost->runs == 0 || result->index != cost->index || result->point_id != cost->point_id) {
        cost->runs++;
        cost->prompt_tokens += result->prompt_tokens;
        cost->index = result->index;
        cost->point_id = result->point_id;
    }
    cost->completion_tokens += result->completion_tokens;
}

double cost_prompt_tokens(const struct cost *cost)
{
    return cost->runs == 0 ? NAN : (double)cost->prompt_tokens / (double)cost->runs;
}

double cost_completion_tokens(const struct cost *cost)
{
    return cost->runs == 0 ? NAN : (double)cost->completion_tokens / (double)cost->runs;
}
