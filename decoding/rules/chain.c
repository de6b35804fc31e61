#include "decoding/rules/chain.h"

#include <math.h>
#include <stdalign.h>

#include "decoding/plugin/plugin.h"

bool chain_open(struct chain *chain, const struct rule_list *rules,
                const struct decoder_request *request, struct error *error)
{
    const size_t alignment = alignof(max_align_t);
    *chain = (struct chain){0};

    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->rules[i];
        struct rule_context context = {
            .rule = rule,
            .settings = request->settings,
            .values = rule_values(rule, request->settings),
            .request = request,
        };
        if (rule->prepare != NULL && !rule->prepare(&context, &context.data, error)) {
            return error_prefix(error, "%s", rule->name);
        }

        chain->links[chain->count++] = (struct chain_link){context, chain->state_bytes};
        chain->state_bytes += (rule->state_bytes + alignment - 1) / alignment * alignment;
    }
    return true;
}

void chain_close(struct chain *chain)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct rule_context *context = &chain->links[i].context;
        if (context->rule->release != NULL) {
            context->rule->release(context->data);
        }
    }
    chain->count = 0;
}

static void *state_of(const struct chain_link *link, const struct sequence *sequence)
{
    return (char *)sequence->rule_state + link->state_offset;
}

static struct rule_context context_of(const struct chain_link *link,
                                      const struct sequence *sequence)
{
    struct rule_context context = link->context;
    context.sequence = sequence;
    context.state = state_of(link, sequence);
    return context;
}

/* Where the first rule allows only markers, the others must leave it a token. */
static bool yields_to_markers(const struct rule *rule, const struct sequence *sequence)
{
    if (rule->kind == RULE_PENALTY) {
        return sequence->thinking.phase == THINKING_CLOSING;
    }
    return rule->kind == RULE_BAN && sequence_is_in_markers(sequence);
}

bool chain_apply_one(const struct chain *chain, size_t index, const struct sequence *sequence,
                     struct candidates *set, struct error *error)
{
    struct rule_context context = context_of(&chain->links[index], sequence);
    if (index > 0 && yields_to_markers(context.rule, sequence)) {
        return true;
    }
    context.rule->apply(&context, set);

    if (!context.rule->keeps_best || set->needs_refresh) {
        candidates_refresh(set);
    }
    if (isnan(set->best) && context.rule == plugin_rule(context.settings->plugin)) {
        return error_set(error, ERROR_BAD_LOGITS, "the plug-in's rule %s left a score NaN or +inf",
                         context.rule->name);
    }
    if (isnan(set->best)) {
        return error_set(error, ERROR_BAD_LOGITS, "%s made a score infinite", context.rule->name);
    }
    if (isinf(set->best)) {
        return error_set(error, ERROR_NO_CANDIDATES, "%s left no token to choose",
                         context.rule->name);
    }
    return true;
}

bool chain_apply(const struct chain *chain, const struct sequence *sequence, struct candidates *set,
                 struct error *error)
{
    for (size_t i = 0; i < chain->count; i++) {
        if (!chain_apply_one(chain, i, sequence, set, error)) {
            return false;
        }
    }
    return true;
}

void chain_accept(const struct chain *chain, struct sequence *sequence,
                  const struct candidates *set, token_id id)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct chain_link *link = &chain->links[i];
        if (link->context.rule->accept != NULL) {
            struct rule_context context = context_of(link, sequence);
            context.rule->accept(&context, set, id, state_of(link, sequence));
        }
    }
}

void chain_finish(const struct chain *chain, struct sequence *sequence)
{
    for (size_t i = 0; i < chain->count && sequence->finish_reason != FINISH_STOP; i++) {
        struct rule_context context = context_of(&chain->links[i], sequence);
        if (context.rule->is_complete != NULL && context.rule->is_complete(&context)) {
            sequence->finish_reason = FINISH_STOP;
        }
    }
}

bool chain_may_cut(const void *judge, const struct sequence *sequence, size_t size)
{
    const struct chain *chain = judge;
    for (size_t i = 0; i < chain->count; i++) {
        struct rule_context context = context_of(&chain->links[i], sequence);
        if (context.rule->may_cut != NULL && !context.rule->may_cut(&context, size)) {
            return false;
        }
    }
    return true;
}

size_t chain_forced_text(const struct chain *chain, const struct sequence *sequence, char *out,
                         size_t capacity)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct chain_link *link = &chain->links[i];
        if (link->context.rule->forced_text != NULL) {
            struct rule_context context = context_of(link, sequence);
            return context.rule->forced_text(&context, out, capacity);
        }
    }
    return 0;
}
