/* regex, json_schema, grammar and tools: keep the tokens after which the text can still be
 * completed, and those that end it only where it is complete. The rules differ only in how they
 * compile. The text is the answer alone, without a reasoning model's thinking. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/rules/constraint_stops.h"
#include "decoding/rules/rule.h"
#include "grammar/gbnf.h"
#include "grammar/matcher_pool.h"
#include "grammar/regex.h"
#include "grammar/schema/schema.h"
#include "grammar/tools/reply_grammar.h"

struct constraint {
    struct matcher_pool *pool;
    struct matcher *matcher;
    uint32_t *mask; /* scratch */
    struct constraint_stops stops;
};

static const struct setting regex_setting = {
    .name = "regex",
    .placeholder = "PATTERN",
    .help = "the whole text must match this regular expression",
    .type = &setting_type_text,
    .highest = SETTINGS_MAX_CONSTRAINT_BYTES,
};

static const struct setting json_schema_setting = {
    .name = "json_schema",
    .placeholder = "JSON|@FILE",
    .help = "the text must be JSON that is valid under this schema",
    .type = &setting_type_schema,
    .offset = offsetof(struct settings, json_schema),
    .highest = SETTINGS_MAX_CONSTRAINT_BYTES,
};

static const struct setting grammar_setting = {
    .name = "grammar",
    .placeholder = "GBNF|@FILE",
    .help = "the text must follow this grammar",
    .type = &setting_type_document,
    .highest = SETTINGS_MAX_CONSTRAINT_BYTES,
};

static bool check(const struct rule_context *context, struct error *error)
{
    const struct settings *settings = context->settings;
    if (!settings->skip_special_tokens) {
        return error_set(error, ERROR_BAD_SETTING,
                         "skip_special_tokens has no effect with regex, json_schema or grammar, "
                         "which allow no special token in the text");
    }
    return !settings->include_stop_str_in_output ||
           error_set(error, ERROR_BAD_SETTING,
                     "include_stop_str_in_output cannot be used with regex, json_schema or "
                     "grammar, as they do not allow what it adds");
}

static void release(void *data)
{
    struct constraint *constraint = data;
    matcher_pool_give_back(constraint->pool, constraint->matcher);
    constraint_stops_free(&constraint->stops);
    free(constraint->mask);
    free(constraint);
}

static bool borrow(const struct rule_context *context, struct matcher_pool *pool,
                   grammar_compiler *compile, const struct buffer *text, void **data,
                   struct error *error)
{
    assert(pool != NULL);
    struct matcher *matcher = matcher_pool_borrow(pool, compile, text, error);
    if (matcher == NULL) {
        return false;
    }

    size_t words = token_mask_words(matcher_pool_vocabulary_size(pool));
    struct constraint *constraint = memory_allocate(1, sizeof *constraint);
    *constraint = (struct constraint){
        .pool = pool, .matcher = matcher, .mask = memory_allocate(words, sizeof(uint32_t))};
    if (!constraint_stops_init(&constraint->stops, context->request,
                               matcher_pool_vocabulary_size(pool), error)) {
        release(constraint);
        return false;
    }

    *data = constraint;
    return true;
}

static bool prepare(const struct rule_context *context, void **data, struct error *error)
{
    return borrow(context, context->request->matchers, context->rule->compile,
                  &context->values[0].text, data, error);
}

static bool check_tools(const struct rule_context *context, struct error *error)
{
    return !context->settings->include_stop_str_in_output ||
           error_set(error, ERROR_BAD_SETTING,
                     "include_stop_str_in_output cannot be used with tools");
}

static bool prepare_tools(const struct rule_context *context, void **data, struct error *error)
{
    const struct settings *settings = context->settings;
    const struct buffer *schema = &settings->json_schema;
    const struct reply_terms terms = {
        .syntax = context->request->tool_syntax,
        .tools_json = settings->tools.data,
        .choice = &settings->tool_choice,
        .allows_several = settings->parallel_tool_calls,
        .text_schema_json = schema->size > 0 ? schema->data : NULL,
    };

    struct buffer text = {0};
    reply_grammar_describe(&terms, &text);
    bool ok =
        borrow(context, context->request->call_matchers, reply_grammar_compile, &text, data, error);
    buffer_free(&text);
    return ok;
}

static struct matcher_text text_of(const struct rule_context *context)
{
    size_t start = context->sequence->thinking.answer_start;
    return (struct matcher_text){
        .ids = sequence_output_ids(context->sequence) + start,
        .count = context->sequence->count - start,
        .state = *(const struct matcher_state *)context->state,
    };
}

static bool is_answering(const struct rule_context *context)
{
    return context->sequence->thinking.phase == THINKING_ANSWER;
}

/* Adds the tokens that are no part of the text: a stop string's, or the thinking's opening. */
static void allow_others(const struct rule_context *context, const struct matcher_text *text)
{
    const struct constraint *constraint = context->data;
    const struct sequence *sequence = context->sequence;
    size_t size = matcher_pool_vocabulary_size(constraint->pool);

    token_id next = 0;
    if (is_answering(context) && sequence->count >= (size_t)context->settings->min_tokens) {
        constraint_stops_allow(&constraint->stops, constraint->matcher, text, sequence,
                               constraint->mask);
    } else if (!is_answering(context) &&
               thinking_next_token(&sequence->thinking, &context->request->thinking->open,
                                   sequence_output_ids(sequence), sequence->count, &next) &&
               (size_t)next < size) {
        token_mask_add(constraint->mask, next);
    }
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct constraint *constraint = context->data;
    if (context->sequence->thinking.phase == THINKING_INSIDE) {
        return;
    }

    struct matcher_text text = text_of(context);
    matcher_mask(constraint->matcher, &text, constraint->mask);
    allow_others(context, &text);

    /* A stop token's bytes never join the text, so they do not count. */
    const struct token_list *stops = &context->settings->stop_token_ids;
    bool may_end = stops->count > 0 && matcher_may_end(constraint->matcher, &text);
    for (size_t i = 0; i < stops->count; i++) {
        if (may_end) {
            token_mask_add(constraint->mask, stops->ids[i]);
        } else {
            candidates_ban(set, stops->ids[i]);
        }
    }
    token_mask_apply(constraint->mask, set->scores, set->count);

    /* An EOS that is ignored would neither end the text nor add to it. */
    const struct token_list *eos = &context->request->vocabulary->eos_ids;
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
    const struct constraint *constraint = context->data;
    struct matcher_text text = text_of(context);
    if (is_answering(context)) {
        *(struct matcher_state *)state = matcher_advance(constraint->matcher, &text, id);
    }
}

static bool is_complete(const struct rule_context *context)
{
    const struct constraint *constraint = context->data;
    struct matcher_text text = text_of(context);
    return is_answering(context) && text.count > 0 && matcher_may_end(constraint->matcher, &text) &&
           !matcher_mask(constraint->matcher, &text, constraint->mask);
}

static size_t forced_text(const struct rule_context *context, char *out, size_t capacity)
{
    const struct constraint *constraint = context->data;
    struct matcher_text text = text_of(context);
    return is_answering(context) ? matcher_forced_bytes(constraint->matcher, &text, out, capacity)
                                 : 0;
}

static bool may_cut(const struct rule_context *context, size_t size)
{
    const struct constraint *constraint = context->data;
    struct matcher_text text = text_of(context);
    return constraint_stops_may_cut(constraint->matcher, &text, context->request, size);
}

/* clang-format off */
#define COMMON_FIELDS \
    .kind = RULE_BAN, \
    .apply = apply, \
    .release = release, \
    .state_bytes = sizeof(struct matcher_state), \
    .accept = accept, \
    .is_complete = is_complete, \
    .may_cut = may_cut, \
    .forced_text = forced_text
/* clang-format on */

const struct rule rule_regex = {
    .name = "regex",
    .settings = {.group = SETTING_GROUP_CONSTRAINTS, .rows = &regex_setting, .count = 1},
    .compile = regex_compile,
    .check = check,
    .prepare = prepare,
    COMMON_FIELDS,
};

const struct rule rule_json_schema = {
    .name = "json_schema",
    .settings = {.group = SETTING_GROUP_CONSTRAINTS, .rows = &json_schema_setting, .count = 1},
    .compile = schema_compile,
    .check = check,
    .prepare = prepare,
    COMMON_FIELDS,
};

const struct rule rule_grammar = {
    .name = "grammar",
    .settings = {.group = SETTING_GROUP_CONSTRAINTS, .rows = &grammar_setting, .count = 1},
    .compile = gbnf_compile,
    .check = check,
    .prepare = prepare,
    COMMON_FIELDS,
};

/* It is on where the settings hold calls, and then stands for json_schema too. */
const struct rule rule_tools = {
    .name = "tools",
    .check = check_tools,
    .prepare = prepare_tools,
    COMMON_FIELDS,
};
