/* A reasoning model's thinking: force its closing sequence when that is due, and keep a reply whose
 * answer is constrained from ending, or from straying out of a marker, before the answer begins.
 * No setting of its own turns this on. */
#include <math.h>

#include "decoding/rules/rule.h"

/* Guidance or contrast may have dropped them, but nothing else can come here. */
static void keep_only(struct candidates *set, const token_id *ids, size_t count)
{
    float scores[2];
    for (size_t i = 0; i < count; i++) {
        bool is_alive = candidates_has(set, ids[i]) && isfinite(set->scores[ids[i]]);
        scores[i] = is_alive ? set->scores[ids[i]] : set->best;
    }

    for (size_t id = 0; id < set->count; id++) {
        set->scores[id] = -INFINITY;
    }
    for (size_t i = 0; i < count; i++) {
        if (candidates_has(set, ids[i])) {
            set->scores[ids[i]] = scores[i];
        }
    }
}

static void ban_ends(const struct sequence *sequence, struct candidates *set)
{
    const struct token_list *ends = &sequence->plan->request->vocabulary->eos_ids;
    for (size_t i = 0; i < ends->count; i++) {
        if (sequence_is_stop_token(sequence, ends->ids[i])) {
            candidates_ban(set, ends->ids[i]);
        }
    }
}

static void apply_opening(const struct rule_context *context, struct candidates *set)
{
    const struct decoder_request *request = context->request;
    const struct sequence *sequence = context->sequence;
    const struct thinking *thinking = &sequence->thinking;
    const token_id *ids = sequence_output_ids(sequence);

    token_id to_think = -1;
    token_id to_answer = -1;
    bool leads_to_thinking =
        thinking_next_token(thinking, &request->thinking->open, ids, sequence->count, &to_think);
    bool leads_to_answer = thinking_next_token(thinking, &request->thinking->answer_open, ids,
                                               sequence->count, &to_answer);

    /* Where the two markers part, a model that has used its budget cannot begin to think again. */
    bool is_spent =
        thinking->has_thought && thinking->spent >= thinking_most_tokens(context->settings);
    if (is_spent && leads_to_thinking && leads_to_answer && to_think != to_answer) {
        candidates_ban(set, to_think);
        leads_to_thinking = false;
    }

    if (sequence_is_in_markers(sequence)) {
        const token_id next[] = {to_think, to_answer};
        keep_only(set, next + !leads_to_thinking, (size_t)leads_to_thinking + leads_to_answer);
    }
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct decoder_request *request = context->request;
    const struct sequence *sequence = context->sequence;
    enum thinking_phase phase = sequence->thinking.phase;

    if (phase == THINKING_OPENING) {
        apply_opening(context, set);
    } else if (phase == THINKING_CLOSING) {
        token_id forced = thinking_forced_token(&sequence->thinking, request);
        keep_only(set, &forced, 1);
    } else if (phase == THINKING_INSIDE && request->has_constraint) {
        ban_ends(sequence, set);
    }
}

static bool is_idle(const struct sequence *sequence)
{
    enum thinking_phase phase = sequence->thinking.phase;
    return phase == THINKING_ANSWER ||
           (phase == THINKING_INSIDE && !sequence->plan->request->has_constraint);
}

const struct rule rule_thinking = {
    .name = "thinking",
    .kind = RULE_BAN,
    .apply = apply,
    .is_idle = is_idle,
};
