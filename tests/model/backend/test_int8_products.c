/* Products and embeddings at int8, on every table of kernels, against tests/model/plain/int8.c. */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/memory_tensor.h"
#include "tests/model/backend/int8_tables.h"
#include "tests/model/plain/int8.h"

struct shape {
    size_t rows;
    size_t inputs;
    size_t outputs;
};

/* Depths of one run, of runs that overlap, and of several; and more outputs than strips have
 * patches. */
static const struct shape shapes[] = {
    {1, 1, 1},    {2, 23, 130},  {4, 64, 16},  {5, 65, 33},   {17, 192, 65},
    {33, 256, 7}, {49, 320, 32}, {7, 576, 70}, {3, 1100, 17}, {RIG_MAX_ROWS - 9, 40, 19},
    {2, 5, 2200},
};

struct problem {
    struct shape shape;
    float *rows;
    float *weights; /* [outputs][inputs] */
    float *bias;
    float *gains; /* of a norm before it, or NULL */
    struct plain_matrix matrix;
    float *unbiased; /* [rows][outputs], as is the next */
    float *biased;
};

static float *random_floats(size_t count, float size, uint64_t *seed)
{
    float *values = memory_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = size * test_random_float(seed);
    }
    return values;
}

static struct problem draw_problem(struct shape shape, uint64_t seed)
{
    struct problem problem = {.shape = shape};
    problem.rows = random_floats(shape.rows * shape.inputs, 1, &seed);
    problem.weights =
        random_floats(shape.outputs * shape.inputs, 3 / sqrtf((float)shape.inputs), &seed);
    problem.bias = random_floats(shape.outputs, 1, &seed);
    return problem;
}

/* Rows of zeros, of tiny and of huge numbers, and an input whose weights are all the same. */
static void add_extremes(struct problem *problem)
{
    const float factors[] = {1, 0, 1e-36F, 1e6F, 1, 1, 1};
    struct shape shape = problem->shape;

    for (size_t i = 0; i < shape.rows * shape.inputs; i++) {
        problem->rows[i] *= factors[i / shape.inputs % ARRAY_LENGTH(factors)];
    }
    for (size_t output = 0; output < shape.outputs; output++) {
        problem->weights[output * shape.inputs] = 0.25F;
    }
}

static void solve(struct problem *problem)
{
    struct shape shape = problem->shape;
    problem->matrix =
        plain_int8_quantise(problem->weights, problem->gains, shape.inputs, shape.outputs);
    problem->unbiased = memory_allocate(shape.rows * shape.outputs, sizeof(float));
    problem->biased = memory_allocate(shape.rows * shape.outputs, sizeof(float));

    for (size_t row = 0; row < shape.rows; row++) {
        const float *in = problem->rows + row * shape.inputs;
        size_t first = row * shape.outputs;
        plain_int8_multiply(&problem->matrix, in, NULL, problem->unbiased + first);
        plain_int8_multiply(&problem->matrix, in, problem->bias, problem->biased + first);
    }
}

static void free_problem(struct problem *problem)
{
    plain_int8_free(&problem->matrix);
    free(problem->biased);
    free(problem->unbiased);
    free(problem->gains);
    free(problem->bias);
    free(problem->weights);
    free(problem->rows);
}

/* One problem on one backend. */
struct trial {
    const struct problem *problem;
    const char *name;
    struct rig *rig;
    struct activations in;
    struct activations out;
};

/* On the CPU, activations are the host's memory. */
static void write_rows(struct activations *activations, const float *values, size_t rows)
{
    activations->rows = rows;
    for (size_t row = 0; row < rows; row++) {
        memcpy(activations->data + row * activations->stride, values + row * activations->width,
               activations->width * sizeof *values);
    }
}

static void require_bits(const struct trial *trial, const char *what, float got, float expected)
{
    if (got != expected || signbit(got) != signbit(expected)) {
        struct shape shape = trial->problem->shape;
        fail_msg("%s: %s of %zu rows, %zu inputs and %zu outputs gave %a, not %a", trial->name,
                 what, shape.rows, shape.inputs, shape.outputs, got, expected);
    }
}

static void check_linear(struct trial *trial, const struct linear *linear, enum epilogue epilogue)
{
    const struct problem *problem = trial->problem;
    struct rig *rig = trial->rig;
    size_t count = problem->shape.rows * problem->shape.outputs;
    const float *before = rig_random(rig, count, 0, 1);
    write_rows(&trial->out, before, problem->shape.rows);

    rig_begin(rig, 0, problem->shape.rows);
    rig->op->linear(rig->backend, linear, epilogue, &trial->in, &trial->out);
    const float *got = rig_read(rig, &trial->out);

    const float *y = linear->bias != NULL ? problem->biased : problem->unbiased;
    for (size_t i = 0; i < count; i++) {
        require_bits(trial, "a product", got[i], plain_epilogue(epilogue, y[i], before[i]));
    }
}

/* The two matrices differ in their spreads, and so in how they quantise a row. */
static void check_gated(struct trial *trial, const struct linear *gate, const struct problem *up,
                        enum epilogue activation)
{
    struct rig *rig = trial->rig;
    struct shape shape = up->shape;
    struct gated_linear gated = {
        .gate = *gate,
        .up = {.weights = rig_matrix(rig, up->weights, shape.inputs, shape.outputs)},
        .activation = activation,
    };

    rig_begin(rig, 0, shape.rows);
    rig->op->gated_linear(rig->backend, &gated, &trial->in, &trial->out);
    const float *got = rig_read(rig, &trial->out);

    for (size_t i = 0; i < shape.rows * shape.outputs; i++) {
        float opened = plain_epilogue(activation, trial->problem->biased[i], 0);
        require_bits(trial, "a gated product", got[i], up->unbiased[i] * opened);
    }
}

static void check_embedding(struct trial *trial, const struct matrix *table)
{
    struct rig *rig = trial->rig;
    struct shape shape = trial->problem->shape;
    size_t count = size_min(shape.outputs, 20);
    size_t first = shape.outputs - count;

    rig_begin(rig, first, count);
    rig->op->embed(rig->backend, &(struct embedding){table, .scale = 1}, &trial->in);
    const float *got = rig_read(rig, &trial->in);

    float *expected = rig_array(rig, shape.inputs, sizeof *expected);
    for (size_t row = 0; row < count; row++) {
        plain_int8_look_up(&trial->problem->matrix, first + row, expected);
        for (size_t i = 0; i < shape.inputs; i++) {
            require_bits(trial, "an embedding", got[row * shape.inputs + i], expected[i]);
        }
    }
}

static void check_table(const struct int8_table *table, const struct problem *problem,
                        const struct problem *up, size_t variant)
{
    struct shape shape = problem->shape;
    struct rig *rig = int8_table_open(table, 1 + variant % 3);
    struct trial trial = {problem, table->name, rig, rig_activations(rig, shape.inputs),
                          rig_activations(rig, shape.outputs)};
    write_rows(&trial.in, problem->rows, shape.rows);

    struct linear biased = {
        rig_matrix_after_norm(rig, problem->weights, problem->gains, shape.inputs, shape.outputs),
        .bias = rig_vector(rig, problem->bias, shape.outputs)};
    struct linear unbiased = {.weights = biased.weights};
    for (enum epilogue epilogue = 0; epilogue < EPILOGUE_COUNT; epilogue++) {
        check_linear(&trial, (variant + epilogue) % 2 == 0 ? &biased : &unbiased, epilogue);
    }

    check_gated(&trial, &biased, up, variant % 2 == 0 ? EPILOGUE_SILU : EPILOGUE_GELU);
    check_embedding(&trial, biased.weights);
    rig_close(rig);
}

static void every_table_gives_the_plain_bits(void **state)
{
    (void)state;
    struct int8_table tables[INT8_MAX_TABLES];
    size_t table_count = int8_tables_list(tables);

    for (size_t s = 0; s < ARRAY_LENGTH(shapes); s++) {
        struct problem problem = draw_problem(shapes[s], s);
        add_extremes(&problem);
        uint64_t seed = s;
        problem.gains = s % 2 == 0 ? random_floats(shapes[s].inputs, 5, &seed) : NULL;
        solve(&problem);

        struct problem up = draw_problem(shapes[s], 100 + s);
        memcpy(up.rows, problem.rows, shapes[s].rows * shapes[s].inputs * sizeof(float));
        solve(&up);

        for (size_t t = 0; t < table_count; t++) {
            check_table(&tables[t], &problem, &up, s + t);
        }
        free_problem(&up);
        free_problem(&problem);
    }
}

/* The root mean square of the errors, as a share of that of the exact products. */
static double relative_error(struct problem *problem)
{
    solve(problem);
    struct shape shape = problem->shape;
    double errors = 0;
    double squares = 0;

    for (size_t i = 0; i < shape.rows * shape.outputs; i++) {
        const float *row = problem->rows + i / shape.outputs * shape.inputs;
        const float *weights = problem->weights + i % shape.outputs * shape.inputs;
        double exact = 0;
        for (size_t k = 0; k < shape.inputs; k++) {
            exact += (double)row[k] * weights[k];
        }
        errors += (problem->unbiased[i] - exact) * (problem->unbiased[i] - exact);
        squares += exact * exact;
    }
    free_problem(problem);
    return sqrt(errors / squares);
}

/* Rounding a normal number to 1/127 of the largest of some hundreds is off by 0.7% of its usual
 * size, and a product has two such errors. */
static const double expected_error = 0.013;

static void plain_products_are_close_to_doubles(void **state)
{
    (void)state;
    const size_t depths[] = {40, 64, 576, 960};

    for (size_t i = 0; i < ARRAY_LENGTH(depths); i++) {
        struct problem problem = draw_problem((struct shape){16, depths[i], 100}, i);
        assert_true(relative_error(&problem) < expected_error);
    }
}

/* Each row has an input that is 30 times the rest. Unrotated, the error would be 6%. */
static void the_rotation_spreads_an_outlier(void **state)
{
    (void)state;
    struct problem problem = draw_problem((struct shape){16, 1024, 100}, 1);
    for (size_t row = 0; row < problem.shape.rows; row++) {
        problem.rows[row * problem.shape.inputs + 37 * row] = 30;
    }
    assert_true(relative_error(&problem) < expected_error);
}

/* Inputs that are 1,000 times the rest, with weights to match, as a norm's gain may make them. */
static void the_spreads_undo_the_scaling_of_an_input(void **state)
{
    (void)state;
    struct problem problem = draw_problem((struct shape){16, 576, 100}, 1);
    struct shape shape = problem.shape;
    problem.gains = memory_allocate(shape.inputs, sizeof *problem.gains);
    for (size_t input = 0; input < shape.inputs; input++) {
        problem.gains[input] = 1;
    }

    for (size_t input = 0; input < shape.inputs; input += 100) {
        problem.gains[input] *= 1000;
        for (size_t row = 0; row < shape.rows; row++) {
            problem.rows[row * shape.inputs + input] *= 1000;
        }
        for (size_t output = 0; output < shape.outputs; output++) {
            problem.weights[output * shape.inputs + input] /= 1000;
        }
    }
    assert_true(relative_error(&problem) < expected_error);
}

static void a_matrix_too_deep_for_exact_sums_is_refused(void **state)
{
    (void)state;
    struct int8_table tables[INT8_MAX_TABLES];
    int8_tables_list(tables);
    struct rig *rig = int8_table_open(&tables[0], 1);

    struct error error;
    struct tensor tensor;
    const size_t inputs = INT8_MAX_DEPTH + 1;
    const float *weights = rig_array(rig, inputs, sizeof *weights);
    test_require(memory_tensor_open(TENSOR_F32, 1, inputs, weights, &tensor, &error), &error);

    struct matrix_source source = {{&tensor},  1,      MATRIX_BY_OUTPUT,
                                   TENSOR_F32, inputs, .outputs = 1};
    assert_null(rig->op->load_matrix(rig->backend, &source, &error));
    test_require_contains(error.message, "int8 takes at most 133120; use f32");
    memory_tensor_close(&tensor);
    rig_close(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_gives_the_plain_bits),
        cmocka_unit_test(plain_products_are_close_to_doubles),
        cmocka_unit_test(the_rotation_spreads_an_outlier),
        cmocka_unit_test(the_spreads_undo_the_scaling_of_an_input),
        cmocka_unit_test(a_matrix_too_deep_for_exact_sums_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
