#include "decoding/prompt_scorer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

/* Gives the lane the tokens that predict the next chunk; false when all are recorded. */
static bool want_chunk(struct prompt_scorer *scorer)
{
    const struct decoder_request *request = &scorer->method->request;
    struct lane *lane = scorer->lane;
    const token_id *rest = request->prompt + lane->tokens.count;

    size_t most = lane_most_wanted(&scorer->method->host->shapes[LANE_TARGET], scorer->count);
    size_t wanted = size_min(request->prompt_count - scorer->count, most);
    if (wanted == 0) {
        token_list_push(&lane->tokens, *rest);
        return false;
    }

    token_list_append(&lane->tokens, rest, wanted);
    lane->next_token = rest[wanted];
    lane->wanted_logits = wanted;
    lane->wanted_hidden = scorer->hidden != NULL ? wanted : 0;
    return true;
}

static struct prompt_scores allocate_scores(const struct method *method)
{
    size_t count = method->request.prompt_count;
    size_t width = size_min((size_t)method->request.settings->prompt_top_logprobs,
                            method->host->shapes[LANE_TARGET].vocabulary_size);
    struct prompt_scores scores = {
        .logprobs = memory_allocate(count, sizeof(float)),
        .alternatives = memory_allocate(count * width, sizeof(struct alternative)),
        .alternative_count = width,
    };
    scores.logprobs[0] = NAN;
    return scores;
}

bool prompt_scorer_start(struct prompt_scorer *scorer, struct method *method)
{
    *scorer = (struct prompt_scorer){
        .method = method,
        .lane = method->source.lanes[0].lane,
        .scores = allocate_scores(method),
        .count = 1,
    };

    if (method->search->reads_prompt_hidden) {
        size_t row_bytes = method->host->shapes[LANE_TARGET].hidden_size * sizeof(float);
        scorer->hidden = memory_allocate(method->request.prompt_count, row_bytes);
        method->prompt_hidden = scorer->hidden;
    }

    method->host->truncate(method->host, scorer->lane, 0);
    return want_chunk(scorer);
}

static void keep_hidden(struct prompt_scorer *scorer)
{
    struct method *method = scorer->method;
    const struct lane *lane = scorer->lane;
    size_t size = method->host->shapes[LANE_TARGET].hidden_size;

    for (size_t row = 0; method->prompt_hidden_count < lane->tokens.count; row++) {
        float *kept = scorer->hidden + method->prompt_hidden_count++ * size;
        memcpy(kept, lane->hidden + row * lane->hidden_stride, size * sizeof *kept);
    }
}

enum decoder_state prompt_scorer_advance(struct prompt_scorer *scorer, struct workspace *workspace,
                                         struct error *error)
{
    const struct lane *lane = scorer->lane;
    const token_id *prompt = scorer->method->request.prompt;
    struct prompt_scores *scores = &scorer->scores;
    size_t width = scores->alternative_count;

    /* The lane's last position predicts the token that is not in it yet. */
    for (size_t row = 0; scorer->count <= lane->tokens.count; row++) {
        struct lane_position at = {scorer->method->host, lane, row};
        token_id id = prompt[scorer->count];

        struct prediction prediction;
        if (!prediction_read_token(&prediction, workspace, at, id, width, error)) {
            error_prefix(error, "scoring token %zu of the prompt", scorer->count + 1);
            return DECODER_FAILED;
        }

        scores->logprobs[scorer->count] = prediction_logprob(&prediction, id);
        if (width > 0) {
            prediction_top(&prediction, width, scores->alternatives + scorer->count * width);
        }
        scorer->count++;
    }

    if (scorer->hidden != NULL) {
        keep_hidden(scorer);
    }
    return want_chunk(scorer) ? DECODER_RUNNING : DECODER_FINISHED;
}

void prompt_scorer_free(struct prompt_scorer *scorer)
{
    free(scorer->scores.logprobs);
    free(scorer->scores.alternatives);
    free(scorer->hidden);
}
