/* regex, json_schema and grammar: keep the tokens after which the text can still be completed, and
 * those that end it only where it is complete. The three rules differ only in their front ends. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/rules/rule.h"
#include "grammar/matcher_pool.h"

struct guide {
    struct matcher_pool *pool;
    struct matcher *matcher;
    uint32_t *mask; /* scratch */
};

static bool has_regex(const struct settings *settings)
{
    return settings->regex.size > 0;
}

static bool has_json_schema(const struct settings *settings)
{
    return settings->json_schema.size > 0;
}

static bool has_grammar(const struct settings *settings)
{
    return settings->grammar.size > 0;
}

static bool check(const struct settings *settings, struct error *error)
{
    if (!settings->skip_special_tokens) {
        return error_set(error, ERROR_BAD_SETTING,
                         "skip_special_tokens has no effect with regex, json_schema or grammar, "
                         "which allow no special token in the text");
    }
    return settings->stop.count == 0 ||
           error_set(error, ERROR_BAD_SETTING,
                     "stop cannot be used with regex, json_schema or grammar, as it would cut the "
                     "text where they do not let it end");
}

static bool prepare(const struct decoder_request *request, void **data, struct error *error)
{
    struct matcher_pool *pool = request->matchers;
    assert(pool != NULL);
    struct matcher *matcher = matcher_pool_borrow(pool, constraint_of(request->settings), error);
    if (matcher == NULL) {
        return false;
    }

    size_t words = token_mask_words(matcher_pool_vocabulary_size(pool));
    struct guide *guide = memory_allocate(1, sizeof *guide);
    *guide = (struct guide){pool, matcher, memory_allocate(words, sizeof(uint32_t))};
    *data = guide;
    return true;
}

static void release(void *data)
{
    struct guide *guide = data;
    matcher_pool_give_back(guide->pool, guide->matcher);
    free(guide->mask);
    free(guide);
}

static struct matcher_text text_of(const struct rule_context *context)
{
    return (struct matcher_text){
        .ids = sequence_output_ids(context->sequence),
        .count = context->sequence->count,
        .state = *(const struct matcher_state *)context->state,
    };
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct guide *guide = context->data;
    struct matcher_text text = text_of(context);
    matcher_mask(guide->matcher, &text, guide->mask);

    /* A stop token's bytes never join the text, so they do not count. */
    const struct token_list *stops = &context->settings->stop_token_ids;
    bool may_end = stops->count > 0 && matcher_may_end(guide->matcher, &text);
    for (size_t i = 0; i < stops->count; i++) {
        if (may_end) {
            token_mask_add(guide->mask, stops->ids[i]);
        } else {
            candidates_ban(set, stops->ids[i]);
        }
    }
    token_mask_apply(guide->mask, set->scores, set->count);

    /* An EOS that is ignored would neither end the text nor add to it. */
    const struct token_list *eos = &context->sequence->plan->request->vocabulary->eos_ids;
    for (size_t i = 0; i < eos->count; i++) {
        if (!sequence_is_stop_token(context->sequence, eos->ids[i])) {
            candidates_ban(set, eos->ids[i]);
        }
    }
}

static void accept(const struct rule_context *context, const struct candidates *set, token_id id,
                   void *state)
{
    (void)set;
    const struct guide *guide = context->data;
    struct matcher_text text = text_of(context);
    *(struct matcher_state *)state = matcher_advance(guide->matcher, &text, id);
}

static bool is_complete(const struct rule_context *context)
{
    const struct guide *guide = context->data;
    struct matcher_text text = text_of(context);
    return matcher_may_end(guide->matcher, &text) &&
           !matcher_mask(guide->matcher, &text, guide->mask);
}

static size_t forced_text(const struct rule_context *context, char *out, size_t capacity)
{
    const struct guide *guide = context->data;
    struct matcher_text text = text_of(context);
    return matcher_forced_bytes(guide->matcher, &text, out, capacity);
}

const struct rule rule_regex = {
    .name = "regex",
    .kind = RULE_BAN,
    .is_active = has_regex,
    .apply = apply,
    .check = check,
    .prepare = prepare,
    .release = release,
    .state_bytes = sizeof(struct matcher_state),
    .accept = accept,
    .is_complete = is_complete,
    .forced_text = forced_text,
};

const struct rule rule_json_schema = {
    .name = "json_schema",
    .kind = RULE_BAN,
    .is_active = has_json_schema,
    .apply = apply,
    .check = check,
    .prepare = prepare,
    .release = release,
    .state_bytes = sizeof(struct matcher_state),
    .accept = accept,
    .is_complete = is_complete,
    .forced_text = forced_text,
};

const struct rule rule_grammar = {
    .name = "grammar",
    .kind = RULE_BAN,
    .is_active = has_grammar,
    .apply = apply,
    .check = check,
    .prepare = prepare,
    .release = release,
    .state_bytes = sizeof(struct matcher_state),
    .accept = accept,
    .is_complete = is_complete,
    .forced_text = forced_text,
};
