/* A weighted sum of two distributions' log-probabilities, which both guidance and contrast are. */
#pragma once

#include "decoding/candidates.h"
#include "decoding/prediction.h"

struct blend {
    double own_weight;
    double other_weight;
    double other_temperature;
};

/* `set` holds log-probabilities. The other distribution is the softmax of the prediction's logits
 * over its temperature, among the ids of `set`. A token that `set` has dropped stays dropped. */
void blend_apply(const struct blend *blend, const struct prediction *other, struct candidates *set);
