/* Mirostat: cut the tail at a surprise of mu bits, and steer mu so that the tokens taken surprise
 * by tau bits on average (Basu et al., 2021). The paper measures a token's surprise before the
 * cut. llama.cpp measures it after, where it is lower, so that the text overshoots tau. */
#include <math.h>

#include "base/exact.h"
#include "base/memory.h"
#include "decoding/rules/rule.h"

enum {
    FITTED_TOKENS = 100
};

struct feedback {
    double drift; /* of mu, from its start at 2 tau */
};

/* The places of its settings. */
enum {
    VERSION,
    TAU,
    ETA,
    SURPRISE,
};

enum {
    BEFORE_CUT,
    AFTER_CUT,
};

static const char *const surprise_words[] = {[BEFORE_CUT] = "before", [AFTER_CUT] = "after", NULL};

static const struct setting_condition with_mirostat = {.text = "mirostat", .changed = "mirostat"};

static const struct setting settings[] = {
    {
        .name = "mirostat",
        .placeholder = "VERSION",
        .help = "hold the surprise near a target with Mirostat 1 or 2; 0 is off",
        .baseline = "0",
        .type = &setting_type_integer,
        .highest = 2,
    },
    {
        .name = "mirostat_tau",
        .placeholder = "BITS",
        .help = "Mirostat's target surprise",
        .baseline = "5",
        .needs = &with_mirostat,
        .type = &setting_type_real,
        .excludes_lowest = true,
        .highest = 100,
    },
    {
        .name = "mirostat_eta",
        .placeholder = "RATE",
        .help = "Mirostat's learning rate",
        .baseline = "0.1",
        .needs = &with_mirostat,
        .type = &setting_type_real,
        .highest = 10,
    },
    {
        .name = "mirostat_surprise",
        .placeholder = "WHEN",
        .help = "measure surprise before Mirostat's cut, as its paper does, or after, as llama.cpp",
        .baseline = "after",
        .default_text = "before",
        .needs = &with_mirostat,
        .type = &setting_type_word,
        .words = surprise_words,
    },
};

static double mu_of(const struct rule_context *context)
{
    const struct feedback *feedback = context->state;
    return 2 * context->values[TAU].real + feedback->drift;
}

/* Zipf's exponent, by least squares over neighbours in rank. Needs two tokens or more. */
static double fit_exponent(const struct alternative *ranked, size_t count)
{
    double products = 0;
    double squares = 0;
    for (size_t rank = 1; rank < count; rank++) {
        double step = exact_log1p(1 / (double)rank);
        double fall = (double)ranked[rank - 1].logprob - ranked[rank].logprob;
        products += step * fall;
        squares += step * step;
    }
    return products / squares;
}

/* k = ((s - 1) 2^mu / (1 - V^(1 - s)))^(1 / s), from 1 to V. Logarithms keep it from overflowing.
 */
static size_t zipf_count(double exponent, double mu, size_t vocabulary_size)
{
    double size = (double)vocabulary_size;
    double excess = exponent - 1;

    /* At s = 1 the quotient is 0 / 0, with the limit 1 / ln V. */
    double quotient =
        fabs(excess) < 1e-9 ? 1 / exact_log(size) : excess / (1 - exact_pow(size, -excess));

    /* At s = 0 the power is infinite, which leaves one token or all. */
    double count = exact_exp((exact_log(quotient) + mu * M_LN2) / exponent);
    return count < size ? (size_t)fmax(count, 1) : vocabulary_size;
}

static void keep_zipf_count(struct candidates *set, double mu)
{
    struct alternative ranked[FITTED_TOKENS];
    size_t count = candidates_top(set, FITTED_TOKENS, ranked);
    if (count > 1) {
        candidates_keep_count(set, zipf_count(fit_exponent(ranked, count), mu, set->count));
    }
}

static void record_uncut_distribution(const struct candidates *set)
{
    float log_total = (float)exact_log(candidates_total(set));
    for (size_t id = 0; id < set->count; id++) {
        set->workspace->uncut_logprobs[id] = set->scores[id] - set->best - log_total;
    }
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    if (context->values[SURPRISE].word == BEFORE_CUT) {
        record_uncut_distribution(set);
    }

    double mu = mu_of(context);
    if (context->values[VERSION].integer == 1) {
        keep_zipf_count(set, mu);
    } else {
        candidates_keep_ratio(set, exact_pow(2, -mu) * candidates_total(set));
    }
}

static double surprise_nats(const struct rule_context *context, const struct candidates *set,
                            token_id id)
{
    if (context->values[SURPRISE].word == BEFORE_CUT) {
        return -(double)set->workspace->uncut_logprobs[id];
    }

    double gap = (double)set->best - set->scores[id];
    return gap + exact_log(candidates_total(set));
}

static void accept(const struct rule_context *context, const struct candidates *set, token_id id,
                   void *state)
{
    if (set == NULL) {
        return;
    }

    double surprise = surprise_nats(context, set, id) / M_LN2;

    struct feedback *feedback = state;
    feedback->drift -= context->values[ETA].real * (surprise - context->values[TAU].real);
}

const struct rule rule_mirostat = {
    .name = "mirostat",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FEEDBACK,
                 .rows = settings,
                 .count = ARRAY_LENGTH(settings)},
    .apply = apply,
    .keeps_best = true,
    .state_bytes = sizeof(struct feedback),
    .accept = accept,
};
