#include "decoding/prediction.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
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

static size_t vocabulary_size(struct lane_position at)
{
    return at.host->shapes[at.lane->model].vocabulary_size;
}

static void read_summary(struct prediction *prediction, const struct workspace *workspace,
                         struct lane_position at)
{
    const struct logit_summary *summary = &at.lane->summaries[at.index];
    *prediction = (struct prediction){
        .kernels = workspace->kernels,
        .count = vocabulary_size(at),
        .best = summary->best,
        .log_total = exact_log(summary->total),
    };
}

static bool has_sound_summary(struct lane_position at)
{
    return at.lane->summaries != NULL && isfinite(at.lane->summaries[at.index].best);
}

bool prediction_read_row(struct prediction *prediction, const struct workspace *workspace,
                         struct lane_position at, struct error *error)
{
    const struct lane *lane = at.lane;
    const float *logits = lane->summaries == NULL ? lane->logits + at.index * lane->logits_stride
                                                  : at.host->fetch(at.host, lane, at.index, error);
    if (logits == NULL) {
        return false;
    }
    if (!has_sound_summary(at)) {
        return prediction_read(prediction, workspace, logits, vocabulary_size(at), error);
    }

    /* So a log-probability has the same bits whether or not its row was fetched. */
    read_summary(prediction, workspace, at);
    prediction->logits = logits;
    return true;
}

bool prediction_read_summary(struct prediction *prediction, const struct workspace *workspace,
                             struct lane_position at, size_t top_count)
{
    if (!has_sound_summary(at) || at.lane->summaries[at.index].count < size_max(top_count, 1)) {
        return false;
    }

    read_summary(prediction, workspace, at);
    prediction->summary = &at.lane->summaries[at.index];
    return true;
}

static const float *find_logit(const struct logit_summary *summary, token_id id)
{
    for (size_t i = 0; i < summary->count; i++) {
        if (summary->tokens[i].id == id) {
            return &summary->tokens[i].logit;
        }
    }
    return summary->named.id == id ? &summary->named.logit : NULL;
}

bool prediction_read_token(struct prediction *prediction, const struct workspace *workspace,
                           struct lane_position at, token_id id, size_t top_count,
                           struct error *error)
{
    if (prediction_read_summary(prediction, workspace, at, top_count) &&
        find_logit(prediction->summary, id) != NULL) {
        return true;
    }
    return prediction_read_row(prediction, workspace, at, error);
}

float prediction_logprob(const struct prediction *prediction, token_id id)
{
    assert(id >= 0 && (size_t)id < prediction->count);
    const float *logit =
        prediction->summary != NULL ? find_logit(prediction->summary, id) : &prediction->logits[id];
    assert(logit != NULL);
    return (float)((double)*logit - prediction->best - prediction->log_total);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct token_logit *a = left;
    const struct token_logit *b = right;
    if (a->logit != b->logit) {
        return a->logit > b->logit ? -1 : 1;
    }
    return (a->id > b->id) - (a->id < b->id);
}

static void rank_summary(const struct logit_summary *summary, size_t wanted,
                         struct alternative *out)
{
    assert(wanted <= summary->count);
    struct token_logit tokens[SUMMARY_MAX_TOKENS];
    memcpy(tokens, summary->tokens, summary->count * sizeof *tokens);
    qsort(tokens, summary->count, sizeof *tokens, compare_ranks);

    for (size_t i = 0; i < wanted; i++) {
        out[i].id = tokens[i].id;
    }
}

void prediction_top(const struct prediction *prediction, size_t wanted, struct alternative *out)
{
    if (prediction->summary != NULL) {
        rank_summary(prediction->summary, wanted, out);
    } else {
        selection_top(prediction->kernels, prediction->logits, prediction->count, wanted, out);
    }

    for (size_t i = 0; i < wanted; i++) {
        out[i].logprob = prediction_logprob(prediction, out[i].id);
    }
}
