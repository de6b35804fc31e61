/* The recurrent kernels of every instruction set give the bits of plain loops, wherever runs end.
 */
#include "tests/support/test.h"

#include "model/backend/cpu/kernels/kernels.h"
#include "tests/model/plain/recurrent.h"

enum {
    ROWS = 80,
    MAX_WIDTH = 400,
    MAX_STATE = 2048,
};

struct trial {
    uint64_t seed;
    float in[ROWS][MAX_WIDTH];
    float got[ROWS][MAX_WIDTH];
    float numbers[MAX_WIDTH];
    float states[2][MAX_STATE];
    float plain_state[MAX_STATE];
    size_t current;
};

static float draw(struct trial *trial, float spread)
{
    return spread * ((float)(test_random(&trial->seed) % 20001) / 10000 - 1);
}

static struct trial *start_trial(uint64_t seed)
{
    struct trial *trial = test_calloc(1, sizeof *trial);
    trial->seed = seed;
    for (size_t i = 0; i < MAX_WIDTH; i++) {
        trial->numbers[i] = 1 + draw(trial, 0.9F);
        for (size_t row = 0; row < ROWS; row++) {
            trial->in[row][i] = draw(trial, row % 16 == 15 ? 100 : 3);
        }
    }
    return trial;
}

/* Runs of 1, 4, 16 and more rows, which take turns at writing their state in place. */
static struct recurrence next_run(struct trial *trial, size_t first)
{
    const float *from = trial->states[trial->current];
    trial->current ^= first % 4 == 1 && first != 5;
    return (struct recurrence){
        .in = trial->in[first],
        .in_stride = MAX_WIDTH,
        .out = trial->got[first],
        .out_stride = MAX_WIDTH,
        .rows = size_min(3 * first + 1, ROWS - first),
        .from = from,
        .to = trial->states[trial->current],
    };
}

static void check_convolution(const struct cpu_kernels *kernels, size_t taps, bool has_gates)
{
    struct trial *trial = start_trial(taps);
    struct convolution convolution = {
        .channels = 37,
        .taps = taps,
        .weights = trial->numbers,
        .bias = has_gates ? trial->numbers + 1 : NULL,
        .has_gates = has_gates,
    };
    for (size_t first = 0; first < ROWS;) {
        struct recurrence run = next_run(trial, first);
        kernels->convolve(&convolution, &run, 0, convolution.channels);
        first += run.rows;
    }

    for (size_t row = 0; row < ROWS; row++) {
        float expected[MAX_WIDTH];
        plain_convolve(&convolution, trial->in[row], trial->plain_state, expected);
        assert_memory_equal(trial->got[row], expected, convolution.channels * sizeof(float));
    }
    test_free(trial);
}

static void check_delta_rule(const struct cpu_kernels *kernels, size_t key_size, size_t value_size)
{
    const size_t head = 1;
    struct trial *trial = start_trial(key_size);
    struct delta_rule rule = {
        .key_heads = 1,
        .value_heads = 2,
        .key_size = key_size,
        .value_size = value_size,
        .decay_rates = trial->numbers,
        .step_biases = trial->numbers + 2,
        .norm = {.gain = trial->numbers + 4, .epsilon = 1e-6F},
    };
    assert_true(delta_rule_head_floats(&rule) <= MAX_STATE);
    for (size_t first = 0; first < ROWS;) {
        struct recurrence run = next_run(trial, first);
        kernels->delta_rule(&rule, &run, head);
        first += run.rows;
    }

    for (size_t row = 0; row < ROWS; row++) {
        float expected[MAX_WIDTH];
        plain_delta_rule(&rule, head, trial->in[row], trial->plain_state, expected);
        assert_memory_equal(trial->got[row] + head * value_size, expected,
                            value_size * sizeof(float));
    }
    test_free(trial);
}

static void check_gate(const struct cpu_kernels *kernels)
{
    const size_t size = 37;
    struct trial *trial = start_trial(1);
    for (size_t i = 0; i < size; i++) {
        trial->got[0][i] = plain_gate(trial->in[15][i], trial->in[0][i]);
    }

    kernels->gate(trial->in[15], trial->in[0], size);
    assert_memory_equal(trial->in[0], trial->got[0], size * sizeof(float));
    test_free(trial);
}

static void every_instruction_set_gives_the_plain_bits(void **state)
{
    (void)state;
    for (enum isa isa = 0; isa < ISA_COUNT; isa = isa_next(isa)) {
        const struct cpu_kernels *kernels = cpu_kernels_for(isa);
        for (size_t taps = 2; taps <= 5; taps++) {
            check_convolution(kernels, taps, taps % 2 == 1);
        }
        check_delta_rule(kernels, 3, 5);
        check_delta_rule(kernels, 32, 64);
        check_delta_rule(kernels, 19, 83);
        check_gate(kernels);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_set_gives_the_plain_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
