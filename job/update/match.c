#include "job/update/match.h"

#include <string.h>

#include "base/memory.h"
#include "decoding/search/registry.h"
#include "job/render/render.h"

/* Failures that follow from the inputs alone. The others are the host's, or cost nothing to find
 * again and may name more of the job than its inputs. */
static const enum error_code lasting_failures[] = {
    ERROR_BAD_TOKEN, ERROR_PROMPT_TOO_LONG, ERROR_NO_CANDIDATES, ERROR_BAD_LOGITS, ERROR_INCOMPLETE,
};

static bool are_same_tokens(const struct token_list *one, const struct token_list *other)
{
    return one->count == other->count && token_list_ends_with(one, other->ids, other->count);
}

/* The earlier settings are tried on the edited job's models, so they borrow its names for them. */
static bool give_same_prompt(const struct job_models *models, const Sheaf__Row *row,
                             const struct settings *was, const struct settings *now)
{
    struct settings earlier = *now;
    earlier.max_tokens = was->max_tokens;
    earlier.truncate_prompt = was->truncate_prompt;

    struct error ignored;
    struct rendered_prompt before = {0};
    struct rendered_prompt after = {0};
    bool is_same = render_row(models, row, &earlier, &before, &ignored) &&
                   render_row(models, row, now, &after, &ignored) &&
                   are_same_tokens(&before.tokens, &after.tokens) &&
                   are_same_tokens(&before.negative, &after.negative) &&
                   before.truncated_tokens == after.truncated_tokens;
    rendered_prompt_free(&before);
    rendered_prompt_free(&after);
    return is_same;
}

static enum match match_limits(const struct settings *was, const struct settings *now)
{
    if (was->max_tokens == now->max_tokens) {
        return MATCH_ALL;
    }

    /* Other searches look ahead to the limit, or rank texts that it has cut. */
    bool only_ends = search_for(was)->draws_each_token && search_for(now)->draws_each_token;
    return only_ends ? MATCH_IF_STOPPED : MATCH_NONE;
}

bool match_point(struct match_context *context, const Sheaf__Row *row, bool has_same_id,
                 const struct point_inputs *was, const struct point_inputs *now, enum match *out,
                 struct error *error)
{
    *out = MATCH_NONE;
    if (!was->can_run || !now->can_run || !hash_equal(was->method, now->method)) {
        return true;
    }

    const struct settings *before = &was->settings;
    const struct settings *after = &now->settings;
    enum match match = match_limits(before, after);
    if (match != MATCH_NONE && now->reads_id && !has_same_id) {
        *out = MATCH_BUT_FOR_ID;
        return true;
    }

    /* A prompt is cut so as to leave room for max_tokens. */
    bool may_cut_otherwise = before->truncate_prompt != after->truncate_prompt ||
                             (match != MATCH_ALL && after->truncate_prompt != TRUNCATE_ERROR);
    if (match == MATCH_NONE || !may_cut_otherwise) {
        *out = match;
        return true;
    }

    if (!job_models_refresh(&context->models, context->seal, error)) {
        return false;
    }
    const struct job_models *models = job_models_variant(context->models, now->variant);
    *out = give_same_prompt(models, row, before, after) ? match : MATCH_NONE;
    return true;
}

static bool is_lasting(const Sheaf__Error *failure)
{
    for (size_t i = 0; i < ARRAY_LENGTH(lasting_failures); i++) {
        if (failure->code && strcmp(failure->code, error_code_name(lasting_failures[i])) == 0) {
            return true;
        }
    }
    return false;
}

bool match_holds(enum match match, const struct point_inputs *was, const struct point_inputs *now,
                 const Sheaf__Result *result)
{
    if (match == MATCH_IF_STOPPED) {
        return result->finish_reason == SHEAF__RESULT__FINISH_REASON__FINISH_STOP &&
               result->completion_tokens <= was->untouched_tokens &&
               result->completion_tokens <= now->untouched_tokens;
    }
    return match == MATCH_ALL && (!result->error || is_lasting(result->error));
}
