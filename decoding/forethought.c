#include "decoding/forethought.h"

#include <stdlib.h>

#include "base/memory.h"
#include "decoding/search/draw.h"
#include "decoding/search/registry.h"

struct forethought {
    struct method *method;
    struct method drawing; /* the same, with the filters that the search skips */
    struct sequence sequence;
    const struct choice_probability *choice_probs;
    size_t choice_prob_count;
};

bool forethought_is_needed(const struct decoder_request *request)
{
    return request->thinking != NULL && search_for(request->settings)->scores_answers;
}

struct forethought *forethought_create(struct method *method, struct error *error)
{
    struct forethought *forethought = memory_allocate(1, sizeof *forethought);
    forethought->method = method;

    struct method *drawing = &forethought->drawing;
    drawing->request = method->request;
    struct rule_list rules = rule_list_for_request(&method->request, true);
    if (!chain_open(&drawing->chain, &rules, &method->request, error)) {
        forethought_destroy(forethought);
        return NULL;
    }

    drawing->plan = method->plan;
    drawing->plan.judge = &drawing->chain;
    drawing->plan.rule_state_bytes = drawing->chain.state_bytes;
    sequence_init(&forethought->sequence, &drawing->plan);
    source_mark(&method->source);
    source_want(&method->source, 1);
    return forethought;
}

void forethought_destroy(struct forethought *forethought)
{
    if (forethought != NULL) {
        sequence_free(&forethought->sequence);
        chain_close(&forethought->drawing.chain);
        free(forethought);
    }
}

/* Tokens that turned out to begin an answer are taken back, for the search gives the answer. */
static void hand_over(struct forethought *forethought)
{
    struct sequence *sequence = &forethought->sequence;
    struct method *method = forethought->method;
    sequence_drop_answer(sequence);
    if (sequence->count == method->plan.token_limit) {
        return;
    }

    if (source_output_count(&method->source) < sequence->count) {
        source_append(&method->source, sequence_output_ids(sequence)[sequence->count - 1]);
    }
    source_truncate(&method->source, sequence->count);
    source_absorb_output(&method->source);
    method->plan.token_limit -= sequence->count;
}

enum decoder_state forethought_advance(struct forethought *forethought, struct workspace *workspace,
                                       struct error *error)
{
    struct sequence *sequence = &forethought->sequence;
    struct source *source = &forethought->method->source;
    token_id id = 0;
    if (!draw_token(&forethought->drawing, source, 0, sequence, workspace, &id, error)) {
        return DECODER_FAILED;
    }
    if (sequence->thinking.phase == THINKING_ANSWER || sequence->finish_reason != FINISH_NONE) {
        hand_over(forethought);
        return DECODER_FINISHED;
    }

    /* Once it has begun, the thinking is never taken back. */
    if (sequence->thinking.has_thought) {
        source_unmark(source);
    }
    source_append(source, id);
    source_want(source, 1);
    return DECODER_RUNNING;
}

bool forethought_is_cut(const struct forethought *forethought)
{
    return forethought->sequence.count == forethought->drawing.plan.token_limit;
}

void forethought_add_answer(struct forethought *forethought, const struct decoder_output *answer)
{
    sequence_append_answer(&forethought->sequence, answer);
    forethought->choice_probs = answer->choice_probs;
    forethought->choice_prob_count = answer->choice_prob_count;
}

struct decoder_output forethought_output(const struct forethought *forethought)
{
    struct decoder_output output = sequence_output(&forethought->sequence);
    output.choice_probs = forethought->choice_probs;
    output.choice_prob_count = forethought->choice_prob_count;
    return output;
}
