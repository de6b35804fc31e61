#include "results/report/interval.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "results/report/student.h"

enum {
    MOST_SUMS = 2 * 2 * MEASURE_MOST_RATIOS /* two sides, of numerators and denominators */,

    /* The fewest prompts whose agreement passes a sign test at 5%. */
    LEAST_UNANIMOUS_PROMPTS = 6,

    SEARCH_ROUNDS = 4,
    SEARCH_STEPS = 32, /* to each side */
};

/* A variance this far below its own terms is what rounding leaves when they cancel. */
static const double CANCELLATION = 1e-12;

/* A difference this far below the two values may be no more than rounding in the forward pass. */
static const double ROUNDING = 1e-5;

/* Welford's update, which loses no digits over a million prompts. */
static void add_vector(struct moments *moments, const double *vector, size_t size)
{
    if (moments->count++ == 0) {
        moments->size = size;
        moments->means = memory_allocate(size + size * size, sizeof *moments->means);
        moments->products = moments->means + size;
    }

    double steps[MOST_SUMS];
    double weight = 1 / (double)moments->count;
    for (size_t i = 0; i < size; i++) {
        steps[i] = vector[i] - moments->means[i];
        moments->means[i] += steps[i] * weight;

        double deviation = vector[i] - moments->means[i];
        for (size_t j = 0; j <= i; j++) {
            moments->products[i * size + j] += deviation * steps[j];
        }
    }
}

/* Writes each ratio's numerator and denominator, and returns how many numbers that is. */
static size_t gather(const struct measure *measure, const struct sums *sums, double *out)
{
    for (size_t i = 0; i < measure->ratio_count; i++) {
        out[2 * i] = sums->of[measure->ratios[i].numerator];
        out[2 * i + 1] = sums->of[measure->ratios[i].denominator];
    }
    return 2 * measure->ratio_count;
}

static bool has_weight(const struct measure *measure, const struct sums *sums)
{
    for (size_t i = 0; i < measure->ratio_count; i++) {
        if (sums->of[measure->ratios[i].denominator] > 0) {
            return true;
        }
    }
    return false;
}

void interval_add(struct moments *moments, const struct measure *measure, const struct sums *sums)
{
    if (has_weight(measure, sums)) {
        double vector[MOST_SUMS];
        add_vector(moments, vector, gather(measure, sums, vector));
    }
}

void interval_add_pair(struct moments *moments, const struct measure *measure,
                       const struct sums *sums, const struct sums *baseline)
{
    /* A text too short to hold an n-gram still makes a pair; a failed or missing one does not. */
    bool weighs = has_weight(measure, sums);
    bool baseline_weighs = has_weight(measure, baseline);
    bool have_texts = sums->of[SUM_TEXTS] > 0 && baseline->of[SUM_TEXTS] > 0;
    bool is_pair =
        have_texts && !measure->needs_both ? weighs || baseline_weighs : weighs && baseline_weighs;
    if (!is_pair) {
        return;
    }

    double vector[MOST_SUMS];
    size_t size = gather(measure, sums, vector);
    size += gather(measure, baseline, vector + size);
    add_vector(moments, vector, size);
    moments->side_counts[0] += weighs;
    moments->side_counts[1] += baseline_weighs;
}

static double multiply(const double *ratios, size_t count, double *slopes)
{
    double product = 1;
    for (size_t i = 0; i < count; i++) {
        product *= ratios[i];
        slopes[i] = 1;
        for (size_t j = 0; j < count; j++) {
            slopes[i] *= j == i ? 1 : ratios[j];
        }
    }
    return product;
}

/* The measure at `means`, and its gradient; NaN if it would divide by zero. */
static double evaluate(const struct measure *measure, const double *means, double *gradient)
{
    double ratios[MEASURE_MOST_RATIOS] = {0};
    for (size_t i = 0; i < measure->ratio_count; i++) {
        ratios[i] = means[2 * i + 1] > 0 ? means[2 * i] / means[2 * i + 1] : NAN;
    }

    double slopes[MEASURE_MOST_RATIOS] = {0};
    double value = measure->combine ? measure->combine(ratios, slopes)
                                    : multiply(ratios, measure->ratio_count, slopes);

    for (size_t i = 0; i < measure->ratio_count; i++) {
        if (!isnan(ratios[i])) {
            gradient[2 * i] = slopes[i] / means[2 * i + 1];
            gradient[2 * i + 1] = -ratios[i] * gradient[2 * i];
        }
    }
    return value;
}

/* Of the estimate with this gradient; 0 if the prompts show no spread. Needs two prompts. */
static double variance_of(const struct moments *moments, const double *gradient)
{
    double squares = 0;
    double crossed = 0;
    for (size_t i = 0; i < moments->size; i++) {
        const double *row = moments->products + i * moments->size;
        squares += gradient[i] * gradient[i] * row[i];
        for (size_t j = 0; j < i; j++) {
            crossed += 2 * gradient[i] * gradient[j] * row[j];
        }
    }

    double count = (double)moments->count;
    double total = squares + crossed;
    return total > CANCELLATION * squares ? total / (count * (count - 1)) : 0;
}

/* Without spread the interval would have no width, and claim a certainty that is not there. */
static void set_symmetric(struct report_estimate *estimate, double variance, double least,
                          double most)
{
    if (variance > 0) {
        double margin = student_quantile(estimate->prompts - 1) * sqrt(variance);
        estimate->low = fmax(estimate->value - margin, least);
        estimate->high = fmin(estimate->value + margin, most);
    }
}

/* Wilson's interval, for as many independent trials as would have this variance (Kish's effective
 * sample size). It stays meaningful at 0 and 1, where each prompt counts as one trial. */
static void set_wilson(struct report_estimate *estimate, double variance)
{
    double share = estimate->value;
    double spread = share * (1 - share);
    double trials = variance > 0 ? spread / variance : (double)estimate->prompts;

    double quantile = student_quantile(estimate->prompts - 1);
    double pull = quantile * quantile / trials;
    double centre = (share + pull / 2) / (1 + pull);
    double margin = sqrt(pull * spread + pull * pull / 4) / (1 + pull);
    estimate->low = share > 0 ? centre - margin : 0;
    estimate->high = share < 1 ? centre + margin : 1;
}

static double exp_or_nan(double exponent)
{
    double power = exp(exponent);
    return isfinite(power) ? power : NAN;
}

struct report_estimate interval_unknown(void)
{
    return (struct report_estimate){
        .value = NAN, .low = NAN, .high = NAN, .p_value = NAN, .adjusted_p_value = NAN};
}

static struct report_estimate unknown(const struct moments *moments)
{
    struct report_estimate estimate = interval_unknown();
    estimate.prompts = moments->count;
    return estimate;
}

struct report_estimate interval_from_variance(double value, double variance, uint64_t degrees)
{
    struct report_estimate estimate = interval_unknown();
    estimate.value = value;
    if (variance > 0) {
        double margin = student_quantile(degrees) * sqrt(variance);
        estimate.low = value - margin;
        estimate.high = value + margin;
        estimate.p_value = student_p_value(value / sqrt(variance), degrees);
    }
    return estimate;
}

struct report_estimate interval_of_value(const struct moments *moments,
                                         const struct measure *measure)
{
    struct report_estimate estimate = unknown(moments);
    if (moments->count == 0) {
        return estimate;
    }

    double gradient[MOST_SUMS] = {0};
    estimate.value = evaluate(measure, moments->means, gradient);
    if (moments->count > 1 && !isnan(estimate.value) && measure->kind != MEASURE_KIND_TIMING) {
        double variance = variance_of(moments, gradient);
        if (measure->kind == MEASURE_KIND_OUTCOME) {
            set_wilson(&estimate, variance);
        } else {
            double least = measure->kind == MEASURE_KIND_REAL ? -INFINITY : 0;
            set_symmetric(&estimate, variance, least, measure_is_share(measure) ? 1 : INFINITY);
        }
    }

    if (measure->kind == MEASURE_KIND_EXPONENTIAL) {
        estimate.value = exp_or_nan(estimate.value);
        estimate.low = exp_or_nan(estimate.low);
        estimate.high = exp_or_nan(estimate.high);
    }
    return estimate;
}

/* The 95% confidence ellipse of two logarithms. */
struct ellipse {
    double centres[2];
    double margins[2];
    double phase; /* its cosine is their correlation */
};

static double difference_at(const struct ellipse *ellipse, double angle)
{
    return exp(ellipse->centres[0] + ellipse->margins[0] * cos(angle)) -
           exp(ellipse->centres[1] + ellipse->margins[1] * cos(angle - ellipse->phase));
}

/* The greatest difference on the ellipse's edge, or with a `sign` of -1 the least. */
static double extreme_difference(const struct ellipse *ellipse, double sign)
{
    double best = 0;
    double step = M_PI;
    for (int round = 0; round < SEARCH_ROUNDS; round++) {
        double centre = best;
        step /= SEARCH_STEPS;
        for (int i = -SEARCH_STEPS; i <= SEARCH_STEPS; i++) {
            double angle = centre + i * step;
            if (sign * difference_at(ellipse, angle) > sign * difference_at(ellipse, best)) {
                best = angle;
            }
        }
    }
    return difference_at(ellipse, best);
}

static double variance_of_side(const struct moments *moments, const double *gradient, size_t side)
{
    size_t half = moments->size / 2;
    double own[MOST_SUMS] = {0};
    memcpy(own + side * half, gradient + side * half, half * sizeof *own);
    return variance_of(moments, own);
}

/* An exponential is skewed, so its errors are normal only on the log scale. The interval is the
 * range of the difference over the ellipse of the two logarithms, and so leaves out 0 exactly when
 * that of their difference does. `gradient` and `variance` are of that difference. */
static void set_from_logarithms(struct report_estimate *estimate, const struct moments *moments,
                                const double *logarithms, const double *gradient, double variance)
{
    double own = variance_of_side(moments, gradient, 0);
    double first = variance_of_side(moments, gradient, 1);
    double correlation = own * first > 0 ? (own + first - variance) / (2 * sqrt(own * first)) : 0;

    double quantile = student_quantile(estimate->prompts - 1);
    struct ellipse ellipse = {
        .centres = {logarithms[0], logarithms[1]},
        .margins = {quantile * sqrt(own), quantile * sqrt(first)},
        .phase = acos(fmin(fmax(correlation, -1), 1)),
    };
    double low = extreme_difference(&ellipse, -1);
    double high = extreme_difference(&ellipse, 1);
    if (isfinite(low) && isfinite(high)) {
        estimate->low = low;
        estimate->high = high;
    }
}

struct report_estimate interval_of_difference(const struct moments *moments,
                                              const struct measure *measure)
{
    struct report_estimate estimate = unknown(moments);
    if (moments->count == 0) {
        return estimate;
    }

    double gradient[MOST_SUMS] = {0};
    size_t half = moments->size / 2;
    double ratios[] = {evaluate(measure, moments->means, gradient),
                       evaluate(measure, moments->means + half, gradient + half)};
    for (size_t i = half; i < moments->size; i++) {
        gradient[i] = -gradient[i];
    }

    bool is_exponential = measure->kind == MEASURE_KIND_EXPONENTIAL;
    double own = is_exponential ? exp_or_nan(ratios[0]) : ratios[0];
    double first = is_exponential ? exp_or_nan(ratios[1]) : ratios[1];
    estimate.value = own - first;

    uint64_t prompts = size_min(moments->side_counts[0], moments->side_counts[1]);
    if (prompts < 2 || isnan(estimate.value) || measure->kind == MEASURE_KIND_TIMING) {
        return estimate;
    }

    /* A few shares, which are often 0 or 1, must not prove more than they would if all agreed. */
    double unanimous_p_value = pow(0.5, (double)prompts - 1);
    double least_p_value = measure_is_share(measure) ? unanimous_p_value : 0;

    double variance = variance_of(moments, gradient);
    if (variance > 0) {
        double statistic = (ratios[0] - ratios[1]) / sqrt(variance);
        estimate.p_value = fmax(student_p_value(statistic, estimate.prompts - 1), least_p_value);
    }

    if (variance > 0 && is_exponential) {
        set_from_logarithms(&estimate, moments, ratios, gradient, variance);
    } else if (variance > 0) {
        double bound = measure_is_share(measure) ? 1 : INFINITY;
        set_symmetric(&estimate, variance, -bound, bound);
    } else if (prompts >= LEAST_UNANIMOUS_PROMPTS && fabs(estimate.value) > ROUNDING * fabs(own)) {
        estimate.p_value = unanimous_p_value;
        estimate.low = estimate.value;
        estimate.high = estimate.value;
    }
    return estimate;
}

void interval_free(struct moments *moments)
{
    free(moments->means);
    *moments = (struct moments){0};
}
