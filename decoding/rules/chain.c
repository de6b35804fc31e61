#include "decoding/rules/chain.h"

#include <math.h>
#include <stdalign.h>

bool chain_open(struct chain *chain, const struct rule_list *rules,
                const struct decoder_request *request, struct error *error)
{
    const size_t alignment = alignof(max_align_t);
    *chain = (struct chain){.settings = request->settings};

    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->rules[i];
        struct chain_link link = {.rule = rule, .state_offset = chain->state_bytes};
        if (rule->prepare != NULL && !rule->prepare(request, &link.data, error)) {
            return error_prefix(error, "%s", rule->name);
        }

        chain->links[chain->count++] = link;
        chain->state_bytes += (rule->state_bytes + alignment - 1) / alignment * alignment;
    }
    return true;
}

void chain_close(struct chain *chain)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct chain_link *link = &chain->links[i];
        if (link->rule->release != NULL) {
            link->rule->release(link->data);
        }
    }
    chain->count = 0;
}

static void *state_of(const struct chain_link *link, const struct sequence *sequence)
{
    return (char *)sequence->rule_state + link->state_offset;
}

static struct rule_context context_of(const struct chain *chain, const struct chain_link *link,
                                      const struct sequence *sequence)
{
    return (struct rule_context){
        .settings = chain->settings,
        .sequence = sequence,
        .data = link->data,
        .state = state_of(link, sequence),
    };
}

bool chain_apply_one(const struct chain *chain, size_t index, const struct sequence *sequence,
                     struct candidates *set, struct error *error)
{
    const struct chain_link *link = &chain->links[index];
    struct rule_context context = context_of(chain, link, sequence);
    link->rule->apply(&context, set);

    if (!link->rule->keeps_best || set->needs_refresh) {
        candidates_refresh(set);
    }
    if (isnan(set->best)) {
        return error_set(error, ERROR_BAD_LOGITS, "%s made a score infinite", link->rule->name);
    }
    if (isinf(set->best)) {
        return error_set(error, ERROR_NO_CANDIDATES, "%s left no token to choose",
                         link->rule->name);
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
        if (link->rule->accept != NULL) {
            struct rule_context context = context_of(chain, link, sequence);
            link->rule->accept(&context, set, id, state_of(link, sequence));
        }
    }
}

void chain_finish(const struct chain *chain, struct sequence *sequence)
{
    for (size_t i = 0; i < chain->count && sequence->finish_reason != FINISH_STOP; i++) {
        const struct chain_link *link = &chain->links[i];
        struct rule_context context = context_of(chain, link, sequence);
        if (link->rule->is_complete != NULL && link->rule->is_complete(&context)) {
            sequence->finish_reason = FINISH_STOP;
        }
    }
}

size_t chain_forced_text(const struct chain *chain, const struct sequence *sequence, char *out,
                         size_t capacity)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct chain_link *link = &chain->links[i];
        if (link->rule->forced_text != NULL) {
            struct rule_context context = context_of(chain, link, sequence);
            return link->rule->forced_text(&context, out, capacity);
        }
    }
    return 0;
}
