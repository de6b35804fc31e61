#include "tests/model/plain/floats.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

float plain_exp(float x)
{
    static const float coefficients[] = {1.9875691500e-4F,
                                         1.3981999507e-3F,
                                         8.3334519073e-3F,
                                         4.1665795894e-2F,
                                         1.6666665459e-1F,
                                         5.0000001201e-1F,
                                         1,
                                         1};
    if (x < -87.0F) {
        return 0;
    }
    x = fminf(x, 88.0F);

    /* x = n ln 2 + r. Floats as large as the shifter are whole numbers. */
    const float shifter = 0x1.8p23F + 127.0F;
    float n = fmaf(x, 1.44269504088896341F, shifter) - shifter;
    float r = fmaf(n, 2.12194440e-4F, fmaf(n, -0.693359375F, x));

    float series = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(coefficients); i++) {
        series = fmaf(series, r, coefficients[i]);
    }
    return ldexpf(series, (int)n);
}

float plain_sum_lanes(float *lanes, size_t count)
{
    for (size_t half = count / 2; half > 0; half /= 2) {
        for (size_t i = 0; i < half; i++) {
            lanes[i] += lanes[half + i];
        }
    }
    return lanes[0];
}

static float exact_gelu(float x)
{
    static const float coefficients[] = {1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F,
                                         0.319381530F};
    float t = 1 / fmaf(fabsf(x), 0.2316419F, 1);
    float series = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(coefficients); i++) {
        series = fmaf(series, t, coefficients[i]);
    }

    float tail = series * t * (plain_exp(x * x * -0.5F) * 0.3989422804F);
    return fmaxf(x, 0) - fabsf(x) * tail;
}

float plain_epilogue(enum epilogue epilogue, float y, float before)
{
    const float slope = -1.5957691216057308F; /* -2 √(2/π) */
    switch (epilogue) {
    case EPILOGUE_ADD:
        return y + before;
    case EPILOGUE_MULTIPLY:
        return y * before;
    case EPILOGUE_GELU:
        return y / (1 + plain_exp(y * fmaf(y * y, slope * 0.044715F, slope)));
    case EPILOGUE_SILU:
        return y / (1 + plain_exp(-y));
    case EPILOGUE_EXACT_GELU:
        return exact_gelu(y);
    default:
        return y;
    }
}

float plain_clamped_swiglu(struct clamped_swiglu clamp, float gate, float up)
{
    gate = fminf(gate, clamp.limit);
    up = fmaxf(fminf(up, clamp.limit), -clamp.limit);
    return gate / (1 + plain_exp(gate * -clamp.slope)) * (up + 1);
}

void plain_attend(const struct plain_query *query, const float *keys, const float *values,
                  size_t stride, float *out)
{
    float *scores = memory_allocate(query->end, sizeof *scores);
    float largest = -INFINITY;
    for (size_t position = query->start; position < query->end; position++) {
        float sum = 0;
        for (size_t d = 0; d < query->head_size; d++) {
            sum = fmaf(query->numbers[d], keys[position * stride + d], sum);
        }
        scores[position] = sum * query->scale;
        largest = fmaxf(largest, scores[position]);
    }

    float totals[PLAIN_LANES] = {0};
    float sums[PLAIN_MAX_HEAD] = {0};
    for (size_t position = query->start; position < query->end; position++) {
        float weight = plain_exp(scores[position] - largest);
        totals[position % PLAIN_LANES] += weight;
        for (size_t d = 0; d < query->head_size; d++) {
            sums[d] = fmaf(weight, values[position * stride + d], sums[d]);
        }
    }

    float total = plain_sum_lanes(totals, PLAIN_LANES);
    if (query->sink != NULL) {
        total += plain_exp(*query->sink - largest);
    }
    for (size_t d = 0; d < query->head_size; d++) {
        out[d] = sums[d] / total;
    }
    free(scores);
}
