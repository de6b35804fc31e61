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
    for (size_t i = 0; i < options->count; i++) {
        struct choice_option *option = &options->sorted[i];
        option->index = i;
        size_t before = options->tokens.count;
        if (!encode_option(request, i, &options->tokens, error)) {
            return false;
        }

        option->tokens.count = options->tokens.count - before;
        if (option->tokens.count == 0) {
            return error_set(error, ERROR_BAD_SETTING, "option %zu has no tokens", i + 1);
        }
        if (options->tokens.count > OPTIONS_MAX_TOKENS) {
            return error_set(error, ERROR_BAD_SETTING,
                             "the options together pass the limit of %d tokens",
                             OPTIONS_MAX_TOKENS);
        }
    }

    token_id *next = options->tokens.ids;
    for (size_t i = 0; i < options->count; i++) {
        struct choice_option *option = &options->sorted[i];
        option->tokens.ids = next;
        next += option->tokens.count;
        option->likelihood = is_suppressed(request->vocabulary, &option->tokens) ? -INFINITY : 0;
        options->longest = size_max(options->longest, option->tokens.count);
    }
    options->token_logprobs = memory_allocate(options->tokens.count, sizeof(float));
    options->token_rows = memory_allocate(options->tokens.count, sizeof(uint32_t));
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
    token_list_free(&options->tokens);
    free(options->token_logprobs);
    free(options->token_rows);
    free(options->alternatives);
    free(options->sorted);
}

/* Where an option's tokens start among all. */
static size_t offset_of(const struct options *options, size_t place)
{
    return (size_t)(options->sorted[place].tokens.ids - options->tokens.ids);
}

void options_record(struct options *options, size_t owner, size_t depth,
                    const struct candidates *set, const struct prediction *prediction)
{
    size_t row = options->row_count++;
    size_t width = options->alternative_count;
    if (width > 0) {
        options->alternatives = memory_grow(options->alternatives, &options->alternative_capacity,
                                            (row + 1) * width, sizeof(struct alternative));
        prediction_top(prediction, width, options->alternatives + row * width);
    }

    double log_total = exact_log(candidates_total(set));
    size_t place = owner;
    do {
        size_t at = offset_of(options, place) + depth;
        struct choice_option *option = &options->sorted[place++];
        token_id id = option->tokens.ids[depth];
        double score = candidates_has(set, id) ? set->scores[id] : -INFINITY;

        option->scored = depth + 1;
        option->likelihood += score - set->best - log_total;
        options->token_logprobs[at] =
            candidates_has(set, id) ? prediction_logprob(prediction, id) : -INFINITY;
        options->token_rows[at] = (uint32_t)row;
    } while (place < options->count && options->sorted[place].shared >= depth);
}

const float *options_token_logprobs(const struct options *options, size_t place)
{
    return options->token_logprobs + offset_of(options, place);
}

struct alternative *options_alternatives(const struct options *options, size_t place)
{
    size_t width = options->alternative_count;
    size_t count = options->sorted[place].tokens.count;
    const uint32_t *rows = options->token_rows + offset_of(options, place);

    struct alternative *all = memory_allocate(count * width, sizeof *all);
    for (size_t i = 0; width > 0 && i < count; i++) {
        memcpy(all + i * width, options->alternatives + rows[i] * width, width * sizeof *all);
    }
    return all;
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
