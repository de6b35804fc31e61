/* Power sampling: draw a whole text in proportion to its probability to the power alpha, by
 * Metropolis-Hastings (Karan and Du, 2025).
 *
 * A round lengthens the text by a block, and then tries several times to redraw it from a random
 * position. Tokens are drawn at temperature 1 / alpha, with q(v) = p(v)^alpha / Z. So a text's
 * target over its proposal probability is the product of the Z along it, which is its weight.
 *
 * The authors' code compares a redrawn text that ends early with only as much of the old one, and
 * stops at the first block that ends. Here whole texts are compared, and the last round always
 * reaches to max_tokens, so that its steps converge to the target exactly. */
#include <assert.h>
#include <stdlib.h>

#include "base/exact.h"
#include "base/memory.h"
#include "decoding/search/deterministic.h"
#include "decoding/search/search.h"

struct weighted_text {
    struct sequence sequence;
    double *log_weights; /* [sequence.count]: ln Z at each position */
    size_t capacity;
};

struct power_sampler {
    struct method *method;
    struct weighted_text current;

    /* The text being drawn, which the lanes follow. Its first `start` tokens are the current's. */
    struct weighted_text trial;
    size_t start;
    bool is_redraw; /* or else it lengthens the current text */

    size_t limit;      /* the most tokens that a text has in this round */
    size_t steps_left; /* in this round */
    uint64_t redraws;  /* so far, in all rounds */
    size_t held;       /* how many tokens of the current text the lanes hold */
};

static bool is_chosen(const struct settings *settings)
{
    return settings->power_alpha > 0;
}

static bool reads(const struct settings *settings, const struct setting *setting)
{
    return setting->group == SETTING_GROUP_POWER_SAMPLING ||
           (setting->group != SETTING_GROUP_FILTERS && deterministic_reads(settings, setting));
}

static bool check(const struct settings *settings, struct error *error)
{
    return settings->power_alpha >= 1 ||
           error_set(error, ERROR_BAD_SETTING, "power_alpha must be 0, or 1 or more, not %g",
                     settings->power_alpha);
}

static bool is_deterministic(const struct settings *settings)
{
    (void)settings;
    return false;
}

static void add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       struct decoder_demand *demand)
{
    /* The last token never enters a lane. */
    size_t output_count = (size_t)request->settings->max_tokens - 1;
    source_add_demand(request, shapes, LANE_TARGET, 1, output_count, demand);
}

/* For the token that was added last. */
static void record_weight(struct weighted_text *text, double log_weight)
{
    size_t count = text->sequence.count;
    text->log_weights = memory_grow(text->log_weights, &text->capacity, count, sizeof(double));
    text->log_weights[count - 1] = log_weight;
}

/* Makes the trial and the lanes hold the first `start` tokens of the current text. */
static void begin_trial(struct power_sampler *sampler, size_t start, bool is_redraw)
{
    struct method *method = sampler->method;
    struct sequence *sequence = &sampler->trial.sequence;
    const token_id *ids = sequence_output_ids(&sampler->current.sequence);
    sampler->start = start;
    sampler->is_redraw = is_redraw;

    /* Rules cannot step back, so they are told the tokens again. */
    sequence_free(sequence);
    sequence_init(sequence, &method->plan);
    for (size_t i = 0; i < start; i++) {
        chain_accept(&method->chain, sequence, NULL, ids[i]);
        sequence_append_from(sequence, &sampler->current.sequence);
        record_weight(&sampler->trial, sampler->current.log_weights[i]);
    }

    size_t kept = size_min(sampler->held, start);
    source_truncate(&method->source, kept);
    for (size_t i = kept; i < start; i++) {
        source_append(&method->source, ids[i]);
    }
    sampler->held = start;
    source_want(&method->source, 1);
}

/* Starts the next redraw or the next round; false after the last. */
static bool begin_next_trial(struct power_sampler *sampler)
{
    const struct method *method = sampler->method;
    const struct settings *settings = method->request.settings;
    const struct sequence *current = &sampler->current.sequence;
    size_t token_limit = method->plan.token_limit;

    if (sampler->steps_left == 0) {
        if (sampler->limit == token_limit) {
            return false;
        }

        sampler->steps_left = (size_t)settings->power_steps;
        if (current->finish_reason == FINISH_NONE) {
            sampler->limit = size_min(sampler->limit + (size_t)settings->power_block, token_limit);
            begin_trial(sampler, current->count, false);
            return true;
        }
        sampler->limit = token_limit;
    }

    sampler->steps_left--;
    sampler->redraws++;
    double draw = noise_uniform(method->request.stream, "power start", sampler->redraws);
    begin_trial(sampler, (size_t)(draw * (double)current->count), true);
    return true;
}

static void *create(struct method *method, struct error *error)
{
    (void)error;
    struct power_sampler *sampler = memory_allocate(1, sizeof *sampler);
    sampler->method = method;
    sequence_init(&sampler->current.sequence, &method->plan);
    begin_next_trial(sampler);
    return sampler;
}

static void free_text(struct weighted_text *text)
{
    sequence_free(&text->sequence);
    free(text->log_weights);
}

static void destroy(void *state)
{
    struct power_sampler *sampler = state;
    free_text(&sampler->current);
    free_text(&sampler->trial);
    free(sampler);
}

static bool draw_next(struct power_sampler *sampler, struct workspace *workspace,
                      struct error *error)
{
    const struct method *method = sampler->method;
    struct sequence *sequence = &sampler->trial.sequence;
    struct candidates set;
    struct prediction prediction;
    if (!source_score(&method->source, 0, workspace, &set, &prediction, error)) {
        return false;
    }

    /* What the rules take away is not made up for, so it counts against the whole text. */
    double log_total = set.best + exact_log(candidates_total(&set));
    if (!chain_apply(&method->chain, sequence, &set, error)) {
        return false;
    }

    float alpha = (float)method->request.settings->power_alpha;
    double log_weight = alpha * (set.best - log_total);
    candidates_scale(&set, alpha);
    log_weight += exact_log(candidates_total(&set));

    struct noise noise = {method->request.stream, (uint32_t)sequence->count};
    if (sampler->is_redraw) {
        noise.stream = hash_chain_number(noise.stream, sampler->redraws);
    }
    token_id id = candidates_sample(&set, &noise);

    chain_accept(&method->chain, sequence, &set, id);
    sequence_append(sequence, id, &prediction);
    chain_finish(&method->chain, sequence);
    record_weight(&sampler->trial, log_weight);
    return true;
}

/* Its weight from `start`, times the chance that a step picks that position. */
static double log_merit(const struct weighted_text *text, size_t start)
{
    double sum = -exact_log((double)text->sequence.count);
    for (size_t i = start; i < text->sequence.count; i++) {
        sum += text->log_weights[i];
    }
    return sum;
}

static bool accepts_trial(const struct power_sampler *sampler)
{
    const struct method *method = sampler->method;
    if (!sampler->is_redraw) {
        return true;
    }

    /* Under a constraint, a text that is cut is no result. */
    bool was_cut = sampler->current.sequence.finish_reason == FINISH_LENGTH;
    bool is_cut = sampler->trial.sequence.finish_reason == FINISH_LENGTH;
    if (method->must_finish && was_cut != is_cut) {
        return was_cut;
    }

    double draw = noise_uniform(method->request.stream, "power accept", sampler->redraws);
    return exact_log(draw) < log_merit(&sampler->trial, sampler->start) -
                                 log_merit(&sampler->current, sampler->start);
}

static void take_trial(struct power_sampler *sampler)
{
    struct weighted_text old = sampler->current;
    sampler->current = sampler->trial;
    sampler->trial = old;
    sampler->held = source_output_count(&sampler->method->source);
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct power_sampler *sampler = state;
    struct source *source = &sampler->method->source;
    const struct sequence *trial = &sampler->trial.sequence;

    if (!draw_next(sampler, workspace, error)) {
        /* A redraw that the rules leave no token has no weight, and is only turned down. */
        if (!sampler->is_redraw || error->code != ERROR_NO_CANDIDATES) {
            error_prefix(error, "generating token %zu", trial->count + 1);
            return DECODER_FAILED;
        }
    } else if (trial->finish_reason == FINISH_NONE && trial->count < sampler->limit) {
        source_append(source, sequence_output_ids(trial)[trial->count - 1]);
        source_want(source, 1);
        return DECODER_RUNNING;
    } else if (accepts_trial(sampler)) {
        take_trial(sampler);
    }
    return begin_next_trial(sampler) ? DECODER_RUNNING : DECODER_FINISHED;
}

static struct decoder_output output(const void *state, size_t index)
{
    const struct power_sampler *sampler = state;
    assert(index == 0);
    return sequence_output(&sampler->current.sequence);
}

const struct search search_power = {
    .name = "power sampling",
    .is_chosen = is_chosen,
    .reads = reads,
    .check = check,
    .is_deterministic = is_deterministic,
    .add_demand = add_demand,
    .create = create,
    .destroy = destroy,
    .advance = advance,
    .output = output,
};
