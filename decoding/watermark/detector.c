#include "decoding/watermark/detector.h"

#include <math.h>

#include "base/exact.h"
#include "base/number_map.h"
#include "decoding/kernels/kernels.h"
#include "decoding/watermark/watermark.h"

/* Below this logarithm of p, 1 - (1 - p)^n is n p to the last digit. */
static const double log_of_tiny = -50;

/* ln P(Gamma(shape) >= x), which is that of fewer than `shape` Poisson events with the mean x. */
static double log_gamma_tail(double x, size_t shape)
{
    double log_x = exact_log(x);
    double log_term = -x;
    double log_sum = log_term;
    for (size_t events = 1; events < shape; events++) {
        log_term += log_x - exact_log((double)events);
        log_sum = fmax(log_sum, log_term) + exact_log1p(exact_exp(-fabs(log_sum - log_term)));
    }
    return fmin(log_sum, 0);
}

double watermark_log_p(double score, size_t scored_tokens)
{
    if (scored_tokens == 0) {
        return 0;
    }

    double log_one = log_gamma_tail(score, scored_tokens);
    if (log_one < log_of_tiny) {
        return log_one + exact_log(WATERMARK_VARIANTS);
    }

    /* The chance that any of n variants passes gives that for 2n, with no loss of digits. */
    double any = exact_exp(log_one);
    for (size_t variants = 1; variants < WATERMARK_VARIANTS; variants *= 2) {
        any *= 2 - any;
    }
    return exact_log(any);
}

static void add_scores(const struct score_kernels *kernels, struct hash stream, uint32_t id,
                       double scores[WATERMARK_VARIANTS])
{
    for (uint32_t variant = 0; variant < WATERMARK_VARIANTS; variant++) {
        uint32_t bits[NOISE_BLOCK];
        kernels->random_bits(&(struct noise){stream, variant}, id / NOISE_BLOCK, bits);
        scores[variant] -= exact_log(((double)bits[id % NOISE_BLOCK] + 0.5) * 0x1p-32);
    }
}

struct watermark_evidence watermark_detect(struct hash key, const token_id *ids, size_t count)
{
    const struct score_kernels *kernels = score_kernels_for(isa_best());
    struct watermark_evidence evidence = {0};
    double scores[WATERMARK_VARIANTS] = {0};

    struct number_map seen = {0};
    for (size_t i = WATERMARK_CONTEXT_TOKENS; i < count; i++) {
        struct hash stream = watermark_stream(key, ids + i - WATERMARK_CONTEXT_TOKENS);
        if (number_map_set(&seen, stream.low, 1) == 0) {
            add_scores(kernels, stream, (uint32_t)ids[i], scores);
            evidence.scored_tokens++;
        }
    }
    number_map_free(&seen);

    for (size_t variant = 0; variant < WATERMARK_VARIANTS; variant++) {
        evidence.score = fmax(evidence.score, scores[variant]);
    }
    evidence.log_p = watermark_log_p(evidence.score, evidence.scored_tokens);
    return evidence;
}
