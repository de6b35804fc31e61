#include "decoding/search/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "base/memory.h"

static size_t common_count(const struct token_list *a, const struct token_list *b)
{
    size_t count = 0;
    while (count < a->count && count < b->count && a->ids[count] == b->ids[count]) {
        count++;
    }
    return count;
}

static int compare_options(const void *left, const void *right)
{
    const struct choice_option *a = left;
    const struct choice_option *b = right;
    size_t common = common_count(&a->tokens, &b->tokens);

    if (common < a->tokens.count && common < b->tokens.count) {
        return a->tokens.ids[common] < b->tokens.ids[common] ? -1 : 1;
    }
    if (a->tokens.count != b->tokens.count) {
        return a->tokens.count < b->tokens.count ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

static bool is_suppressed(const struct vocabulary *vocabulary, const struct token_list *tokens)
{
    for (size_t i = 0; i < tokens->count; i++) {
        if (token_list_contains(&vocabulary->suppressed_ids, tokens->ids[i])) {
            return true;
        }
    }
    return token_list_contains(&vocabulary->first_suppressed_ids, tokens->ids[0]);
}

static bool encode_option(const struct decoder_request *request, size_t index,
                          struct token_list *out, struct error *error)
{
    const struct buffer *given = &request->settings->choice.texts[index];
    struct buffer text = {0};
    buffer_append_string(&text, request->options_take_space ? " " : "");
    buffer_append(&text, given->data, given->size);

    bool ok =
        request->vocabulary->encode_output(request->vocabulary, text.data, text.size, out, error);
    buffer_free(&text);
    return ok;
}

static bool tokenize(struct options *options, const struct decoder_request *request,
                     struct error *error)
{
    const struct vocabulary *vocabulary = request->vocabulary;
    size_t total = 0;

    for (size_t i = 0; i < options->count; i++) {
        struct choice_option *option = &options->sorted[i];
        option->index = i;
        if (!encode_option(request, i, &option->tokens, error)) {
            return false;
        }

        size_t count = option->tokens.count;
        total += count;
        if (count == 0) {
            return error_set(error, ERROR_BAD_SETTING, "option %zu has no tokens", i + 1);
        }
        if (total > OPTIONS_MAX_TOKENS) {
            return error_set(error, ERROR_BAD_SETTING,
                             "the options together pass the limit of %d tokens",
                             OPTIONS_MAX_TOKENS);
        }

        option->likelihood = is_suppressed(vocabulary, &option->tokens) ? -INFINITY : 0;
        options->longest = size_max(options->longest, count);
        option->token_logprobs = memory_allocate(count, sizeof(float));
        option->alternatives =
            memory_allocate(count * options->alternative_count, sizeof(struct alternative));
    }
    return true;
}

bool options_init(struct options *options, const struct decoder_request *request,
                  size_t alternative_count, struct error *error)
{
    size_t count = request->settings->choice.count;
    *options = (struct options){
        .sorted = memory_allocate(count, sizeof *options->sorted),
        .count = count,
        .alternative_count = alternative_count,
    };
    if (!tokenize(options, request, error)) {
        return false;
    }

    qsort(options->sorted, count, sizeof *options->sorted, compare_options);
    for (size_t i = 1; i < count; i++) {
        const struct choice_option *before = &options->sorted[i - 1];
        struct choice_option *option = &options->sorted[i];
        option->shared = common_count(&before->tokens, &option->tokens);
        if (option->shared == option->tokens.count) {
            return error_set(error, ERROR_BAD_SETTING, "options %zu and %zu have the same tokens",
                             before->index + 1, option->index + 1);
        }

        /* An option needs no row after its own last token. */
        option->first_row = size_min(option->shared + 1, before->tokens.count);
    }
    return true;
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        token_list_free(&options->sorted[i].tokens);
        free(options->sorted[i].token_logprobs);
        free(options->sorted[i].alternatives);
    }
    free(options->sorted);
}

void options_record(struct options *options, size_t owner, size_t depth,
                    const struct candidates *set, const struct prediction *prediction)
{
    size_t width = options->alternative_count;
    struct alternative top[SETTINGS_MAX_LOGPROBS];
    if (width > 0) {
        prediction_top(prediction, width, top);
    }

    double log_total = exact_log(candidates_total(set));
    size_t place = owner;
    do {
        struct choice_option *option = &options->sorted[place++];
        token_id id = option->tokens.ids[depth];
        double score = candidates_has(set, id) ? set->scores[id] : -INFINITY;

        option->likelihood += score - set->best - log_total;
        option->token_logprobs[depth] =
            candidates_has(set, id) ? prediction_logprob(prediction, id) : -INFINITY;
        memcpy(option->alternatives + depth * width, top, width * sizeof *top);
    } while (place < options->count && options->sorted[place].shared >= depth);
}

double options_weight(const struct options *options, size_t place)
{
    const struct choice_option *option = &options->sorted[place];
    if (isinf(option->likelihood)) {
        return -INFINITY;
    }

    /* The options that extend it come next. One that extends another of them is counted in that. */
    double continuing = 0;
    size_t counted_length = SIZE_MAX;
    for (size_t i = place + 1;
         i < options->count && options->sorted[i].shared >= option->tokens.count; i++) {
        const struct choice_option *longer = &options->sorted[i];
        if (longer->shared < counted_length) {
            counted_length = longer->tokens.count;
            continuing += exact_exp(longer->likelihood - option->likelihood);
        }
    }
    return continuing < 1 ? option->likelihood + exact_log1p(-continuing) : -INFINITY;
}
