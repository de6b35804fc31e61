#include "tests/model/plain/recurrent.h"

#include <float.h>
#include <math.h>

#include "base/exact.h"
#include "tests/model/plain/floats.h"

void plain_convolve(const struct convolution *convolution, const float *in, float *state,
                    float *out)
{
    size_t channels = convolution->channels;
    size_t kept = convolution->taps - 1;

    for (size_t c = 0; c < channels; c++) {
        float *earlier = state + c * kept;
        float x = convolution->has_gates ? in[c] * in[2 * channels + c] : in[c];
        float y = convolution->bias != NULL ? convolution->bias[c] : 0;
        for (size_t tap = 0; tap < kept; tap++) {
            y = fmaf(convolution->weights[tap * channels + c], earlier[tap], y);
            earlier[tap] = tap + 1 < kept ? earlier[tap + 1] : x;
        }

        y = fmaf(convolution->weights[kept * channels + c], x, y);
        out[c] =
            convolution->has_gates ? y * in[channels + c] : plain_epilogue(EPILOGUE_SILU, y, 0);
    }
}

static float mean_square(const float *vector, size_t size)
{
    float lanes[PLAIN_LANES] = {0};
    for (size_t i = 0; i < size; i++) {
        lanes[i % PLAIN_LANES] = fmaf(vector[i], vector[i], lanes[i % PLAIN_LANES]);
    }
    return plain_sum_lanes(lanes, PLAIN_LANES) / (float)size;
}

static float inverse_length(const float *vector, size_t size)
{
    return 1 / sqrtf(mean_square(vector, size) * (float)size + 1e-6F);
}

static float dot(const float *a, const float *b, size_t size)
{
    float sum = 0;
    for (size_t i = 0; i < size; i++) {
        sum = fmaf(a[i], b[i], sum);
    }
    return sum;
}

static float decay_of(float rate, float x)
{
    double softplus = fmaxf(x, 0) + exact_log1p(exact_exp(-fabsf(x)));
    float decay = (float)exact_exp(-rate * softplus);
    return decay < FLT_MIN ? 0 : decay;
}

void plain_delta_rule(const struct delta_rule *rule, size_t head, const float *in, float *state,
                      float *out)
{
    size_t keys = rule->key_size;
    size_t values = rule->value_size;
    const float *q = in + head * rule->key_heads / rule->value_heads * keys;
    const float *k = q + rule->key_heads * keys;
    const float *v = in + 2 * rule->key_heads * keys + head * values;
    const float *z = v + rule->value_heads * values;
    const float *b = in + 2 * (rule->key_heads * keys + rule->value_heads * values) + head;
    const float *a = b + rule->value_heads;

    float decay = decay_of(rule->decay_rates[head], *a + rule->step_biases[head]);
    float strength = (float)(1 / (1 + exact_exp(-*b)));
    float key_scale = inverse_length(k, keys);
    float query_scale = inverse_length(q, keys) / sqrtf((float)keys);

    for (size_t j = 0; j < values; j++) {
        float *column = state + j * keys;
        float error = fmaf(-decay * key_scale, dot(k, column, keys), v[j]);
        float change = error * (strength * key_scale);
        for (size_t i = 0; i < keys; i++) {
            column[i] = fmaf(decay, column[i], k[i] * change);
        }
        out[j] = dot(q, column, keys) * query_scale;
    }

    float scale = 1 / sqrtf(mean_square(out, values) + rule->norm.epsilon);
    for (size_t j = 0; j < values; j++) {
        out[j] =
            fmaf(out[j] * scale, rule->norm.gain[j], 0) * plain_epilogue(EPILOGUE_SILU, z[j], 0);
    }
}

float plain_gate(float gate, float value)
{
    return value / (1 + plain_exp(-gate));
}
