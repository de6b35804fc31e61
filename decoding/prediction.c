#include "decoding/prediction.h"

#include <assert.h>
#include <math.h>

#include "base/exact.h"
#include "decoding/selection.h"

bool prediction_read(struct prediction *prediction, const struct workspace *workspace,
                     const float *logits, size_t count, struct error *error)
{
    const struct score_kernels *kernels = workspace->kernels;
    float best = kernels->largest(logits, count);
    if (isnan(best)) {
        return error_set(error, ERROR_BAD_LOGITS, "the model's logits hold NaN or infinity");
    }
    if (isinf(best)) {
        return error_set(error, ERROR_BAD_LOGITS, "the model's logits are all minus infinity");
    }

    uint64_t mass = kernels->exp_mass(logits, count, best);
    *prediction = (struct prediction){
        .kernels = kernels,
        .logits = logits,
        .count = count,
        .best = best,
        .log_total = exact_log((double)mass / (double)mass_of_one),
    };
    return true;
}

float prediction_logprob(const struct prediction *prediction, token_id id)
{
    assert(id >= 0 && (size_t)id < prediction->count);
    return (float)((double)prediction->logits[id] - prediction->best - prediction->log_total);
}

void prediction_top(const struct prediction *prediction, size_t wanted, struct alternative *out)
{
    selection_top(prediction->kernels, prediction->logits, prediction->count, wanted, out);
    for (size_t i = 0; i < wanted; i++) {
        out[i].logprob = prediction_logprob(prediction, out[i].id);
    }
}
