/* The operations with a recurrent state, against their definitions in double precision. */
#include "tests/model/conformance/cases.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "tests/model/conformance/rig.h"

enum {
    STATES = 4,
    OFFSET = 3 * STATE_ALIGNMENT,
    PASS_RUNS = 4,
};

/* A long sequence with a snapshot, from which another goes on in the same pass, and a short one.
 * Then single rows: in place, into a state that was in use, and from nothing over an old one. */
static const struct state_run passes[][PASS_RUNS] = {
    {{6, 40, NO_BLOCK, 2}, {0, 1, NO_BLOCK, 3}, {46, 30, 2, 0}, {1, 5, 2, 1}},
    {{0, 1, 0, 0}, {1, 1, 1, 2}, {2, 1, NO_BLOCK, 3}, {3, 1, 0, 0}},
};

struct trial {
    struct rig *rig;
    size_t state_floats;
    size_t in_width;
    size_t out_width;

    /* One of these. */
    const struct convolution *convolution;
    const struct delta_rule *rule;
};

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* The state is [channel][taps - 1]. */
static void define_convolution(const struct convolution *convolution, const float *in,
                               double *state, double *out)
{
    size_t channels = convolution->channels;
    size_t kept = convolution->taps - 1;

    for (size_t c = 0; c < channels; c++) {
        double *earlier = state + c * kept;
        double x = convolution->has_gates ? (double)in[c] * in[2 * channels + c] : in[c];
        double y = convolution->bias != NULL ? convolution->bias[c] : 0;
        for (size_t tap = 0; tap <= kept; tap++) {
            y += convolution->weights[tap * channels + c] * (tap < kept ? earlier[tap] : x);
        }

        memmove(earlier, earlier + 1, (kept - 1) * sizeof *earlier);
        earlier[kept - 1] = x;
        out[c] = y * (convolution->has_gates ? in[channels + c] : sigmoid(y));
    }
}

static double length_of(const float *vector, size_t size)
{
    double squares = 1e-6;
    for (size_t i = 0; i < size; i++) {
        squares += (double)vector[i] * vector[i];
    }
    return sqrt(squares);
}

/* The state is [head][value][key]. */
static void define_delta_head(const struct delta_rule *rule, size_t head, const float *in,
                              double *state, double *out)
{
    size_t keys = rule->key_size;
    size_t values = rule->value_size;
    const float *q = in + head * rule->key_heads / rule->value_heads * keys;
    const float *k = q + rule->key_heads * keys;
    const float *v = in + 2 * rule->key_heads * keys + head * values;
    const float *z = v + rule->value_heads * values;
    const float *b = in + 2 * (rule->key_heads * keys + rule->value_heads * values) + head;
    const float *a = b + rule->value_heads;

    double decay = exp(-rule->decay_rates[head] * log1p(exp((double)*a + rule->step_biases[head])));
    double query_length = length_of(q, keys) * sqrt((double)keys);
    double key_length = length_of(k, keys);
    double squares = 0;

    for (size_t j = 0; j < values; j++) {
        double *column = state + (head * values + j) * keys;
        double recalled = 0;
        for (size_t i = 0; i < keys; i++) {
            column[i] *= decay;
            recalled += column[i] * k[i] / key_length;
        }

        out[j] = 0;
        for (size_t i = 0; i < keys; i++) {
            column[i] += k[i] / key_length * sigmoid(*b) * (v[j] - recalled);
            out[j] += column[i] * q[i] / query_length;
        }
        squares += out[j] * out[j];
    }

    double size = sqrt(squares / (double)values + rule->norm.epsilon);
    for (size_t j = 0; j < values; j++) {
        out[j] *= rule->norm.gain[j] / size * z[j] * sigmoid(z[j]);
    }
}

static void check_run(const struct trial *trial, const struct state_run *run, const float *in,
                      const float *got, double *states)
{
    double *state = states + run->to * trial->state_floats;
    double *expected = rig_array(trial->rig, trial->out_width, sizeof *expected);
    for (size_t i = 0; i < trial->state_floats; i++) {
        state[i] = run->from == NO_BLOCK ? 0 : states[run->from * trial->state_floats + i];
    }

    for (size_t row = run->first_row; row < run->first_row + run->row_count; row++) {
        const float *inputs = in + row * trial->in_width;
        if (trial->rule == NULL) {
            define_convolution(trial->convolution, inputs, state, expected);
        }
        for (size_t head = 0; trial->rule != NULL && head < trial->rule->value_heads; head++) {
            double *out = expected + head * trial->rule->value_size;
            define_delta_head(trial->rule, head, inputs, state, out);
        }

        for (size_t i = 0; i < trial->out_width; i++) {
            size_t at = row * trial->out_width + i;
            rig_require_near("a recurrent layer", at, got[at], expected[i], 2e-5);
        }
    }
}

static void check_passes(const struct trial *trial)
{
    struct rig *rig = trial->rig;
    struct activations in = rig_activations(rig, trial->in_width);
    struct activations out = rig_activations(rig, trial->out_width);
    double *states = rig_array(rig, STATES * trial->state_floats, sizeof *states);

    struct error error;
    size_t state_bytes = (OFFSET + trial->state_floats) * sizeof(float);
    test_require(rig->op->open_states(rig->backend, state_bytes, STATES, &error), &error);

    for (size_t pass = 0; pass < ARRAY_LENGTH(passes); pass++) {
        size_t rows = 0;
        for (size_t run = 0; run < PASS_RUNS; run++) {
            rows += passes[pass][run].row_count;
        }
        const float *inputs = rig_fill(rig, &in, rows);

        rig->pass.state_runs = passes[pass];
        rig->pass.state_run_count = PASS_RUNS;
        rig_begin(rig, 0, rows);
        if (trial->rule != NULL) {
            rig->op->delta_rule(rig->backend, trial->rule, &in, &out);
        } else {
            rig->op->convolve(rig->backend, trial->convolution, &in, &out);
        }

        const float *got = rig_read(rig, &out);
        for (size_t run = 0; run < PASS_RUNS; run++) {
            check_run(trial, &passes[pass][run], inputs, got, states);
        }
    }
    rig_close(rig);
}

static const float *random_vector(struct rig *rig, size_t size, float centre, float spread)
{
    return rig_vector(rig, rig_random(rig, size, centre, spread), size);
}

void convolutions_match_their_definition(void **state)
{
    const size_t channels = 531; /* more than a task takes */
    if (subject_is_device(*state)) {
        skip();
    }

    for (size_t taps = 2; taps <= 4; taps++) {
        struct rig *rig = rig_open(*state);
        bool has_gates = taps == 3;
        struct convolution convolution = {
            .state_offset = OFFSET,
            .channels = channels,
            .taps = taps,
            .weights = random_vector(rig, taps * channels, 0.0F, 1.0F),
            .bias = has_gates ? random_vector(rig, channels, 0.0F, 1.0F) : NULL,
            .has_gates = has_gates,
        };
        check_passes(&(struct trial){rig, convolution_state_floats(&convolution),
                                     has_gates ? 3 * channels : channels, channels,
                                     .convolution = &convolution});
    }
}

void the_delta_rule_matches_its_definition(void **state)
{
    const size_t value_sizes[] = {7, 64, 83};
    if (subject_is_device(*state)) {
        skip();
    }

    for (size_t i = 0; i < ARRAY_LENGTH(value_sizes); i++) {
        struct rig *rig = rig_open(*state);
        struct delta_rule rule = {OFFSET, .key_heads = 2, .value_heads = 2 * (3 - i),
                                  .key_size = 5 + 8 * i, .value_size = value_sizes[i]};
        rule.decay_rates = random_vector(rig, rule.value_heads, 0.2F, 0.2F);
        rule.step_biases = random_vector(rig, rule.value_heads, 0.0F, 2.0F);
        rule.norm.gain = random_vector(rig, rule.value_size, 1.0F, 0.5F);
        rule.norm.epsilon = 1e-3F;

        size_t out_width = rule.value_heads * rule.value_size;
        size_t in_width = 2 * (rule.key_heads * rule.key_size + out_width + rule.value_heads);
        check_passes(&(struct trial){rig, rule.value_heads * delta_rule_head_floats(&rule),
                                     in_width, out_width, .rule = &rule});
    }
}
