/* Mixtures of experts on the CPU, at both precisions and on all kernels, against plain loops that
 * take one row at a time. */
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/memory_tensor.h"
#include "tests/model/backend/int8_tables.h"
#include "tests/model/plain/int8.h"

enum {
    MOST_EXPERTS = 7,
    MOST_WIDTH = 600,
};

struct shape {
    size_t rows;
    size_t width;
    size_t inner;
    size_t experts;
    size_t chosen;
    enum epilogue epilogue;
    struct clamped_swiglu clamp;
};

/* Among them: experts without rows, an expert with more rows than one product takes, and outputs of
 * so few panels that the rows are cut into bands. */
static const struct shape shapes[] = {
    {1, 1, 1, 1, 1, EPILOGUE_STORE, {0, 0}},
    {1, MOST_WIDTH, 20, MOST_EXPERTS, 3, EPILOGUE_ADD, {0, 0}},
    {23, 70, 130, 5, 2, EPILOGUE_STORE, {0.5F, 1.702F}},
    {RIG_MAX_ROWS / 2, 20, 9, 3, 2, EPILOGUE_STORE, {0, 0}},
    {RIG_MAX_ROWS - 3, 19, 17, 1, 1, EPILOGUE_ADD, {0, 0}},
};

struct problem {
    struct shape shape;
    struct rig *memory; /* of the arrays */
    float *rows;
    float *before;
    float *routes;
    float *gains;
    float *gates_and_ups; /* [experts][2][inner][width] */
    float *inner_biases;  /* [experts][2][inner] */
    float *downs;         /* [experts][width][inner] */
    float *down_biases;   /* [experts][width] */

    struct plain_matrix int8_gates_and_ups;
    struct plain_matrix int8_downs[MOST_EXPERTS];
};

static float *draw_routes(struct rig *rig, struct shape shape)
{
    float *routes = rig_random(rig, shape.rows * 2 * shape.chosen, 0.6F, 0.5F);
    for (size_t row = 0; row < shape.rows; row++) {
        size_t first = test_random(&rig->seed) % shape.experts;
        for (size_t i = 0; i < shape.chosen; i++) {
            routes[row * 2 * shape.chosen + i] =
                (float)((first + shape.experts - i) % shape.experts);
        }
    }
    return routes;
}

static struct problem draw_problem(struct shape shape)
{
    struct rig *rig = rig_open_native(ISA_PORTABLE, 1);
    size_t size = shape.width * shape.inner;
    struct problem problem = {.shape = shape, .memory = rig};
    problem.rows = rig_random(rig, shape.rows * shape.width, 0, 1);
    problem.before = rig_random(rig, shape.rows * shape.width, 0, 1);
    problem.routes = draw_routes(rig, shape);
    problem.gains = rig_random(rig, shape.width, 1, 0.5F);
    problem.gates_and_ups = rig_random(rig, shape.experts * 2 * size, 0.02F, 0.2F);
    problem.inner_biases = rig_random(rig, shape.experts * 2 * shape.inner, 0, 0.3F);
    problem.downs = rig_random(rig, shape.experts * size, 0.02F, 0.2F);
    problem.down_biases = rig_random(rig, shape.experts * shape.width, 0, 0.3F);

    problem.int8_gates_and_ups = plain_int8_quantise_all(
        problem.gates_and_ups, problem.gains, shape.width, shape.inner, 2 * shape.experts);
    for (size_t id = 0; id < shape.experts; id++) {
        problem.int8_downs[id] =
            plain_int8_quantise(problem.downs + id * size, NULL, shape.inner, shape.width);
    }
    return problem;
}

static void free_problem(struct problem *problem)
{
    for (size_t id = 0; id < problem->shape.experts; id++) {
        plain_int8_free(&problem->int8_downs[id]);
    }
    plain_int8_free(&problem->int8_gates_and_ups);
    rig_close(problem->memory);
}

/* By `rounded` at int8, and otherwise by the weights that it was made from. */
static void multiply(bool is_int8, const struct plain_matrix *rounded, const float *weights,
                     const float *bias, const float *row, float *out)
{
    if (is_int8) {
        plain_int8_multiply(rounded, row, bias, out);
        return;
    }

    for (size_t o = 0; o < rounded->outputs; o++) {
        float sum = 0;
        for (size_t i = 0; i < rounded->inputs; i++) {
            sum = fmaf(row[i], weights[o * rounded->inputs + i], sum);
        }
        out[o] = sum + bias[o];
    }
}

/* `gates` are one expert's, and its ups follow them. */
static void add_expert(const struct problem *problem, bool is_int8, size_t id, float weight,
                       float *gates, float *out)
{
    struct shape shape = problem->shape;
    for (size_t i = 0; i < shape.inner; i++) {
        float up = gates[shape.inner + i];
        gates[i] = shape.clamp.limit > 0 ? plain_clamped_swiglu(shape.clamp, gates[i], up)
                                         : up * plain_epilogue(EPILOGUE_SILU, gates[i], 0);
    }

    float y[MOST_WIDTH] = {0};
    multiply(is_int8, &problem->int8_downs[id], problem->downs + id * shape.width * shape.inner,
             problem->down_biases + id * shape.width, gates, y);
    for (size_t i = 0; i < shape.width; i++) {
        out[i] = fmaf(weight, y[i], out[i]);
    }
}

static const float *solve(const struct problem *problem, bool is_int8)
{
    struct shape shape = problem->shape;
    float *inner = rig_array(problem->memory, shape.experts * 2 * shape.inner, sizeof *inner);
    float *out = rig_array(problem->memory, shape.rows * shape.width, sizeof *out);
    if (shape.epilogue == EPILOGUE_ADD) {
        memcpy(out, problem->before, shape.rows * shape.width * sizeof *out);
    }

    for (size_t row = 0; row < shape.rows; row++) {
        const float *route = problem->routes + row * 2 * shape.chosen;
        multiply(is_int8, &problem->int8_gates_and_ups, problem->gates_and_ups,
                 problem->inner_biases, problem->rows + row * shape.width, inner);

        for (size_t id = 0; id < shape.experts; id++) {
            for (size_t i = 0; i < shape.chosen; i++) {
                if (route[i] == (float)id) {
                    add_expert(problem, is_int8, id, route[shape.chosen + i],
                               inner + id * 2 * shape.inner, out + row * shape.width);
                }
            }
        }
    }
    return out;
}

static void load_gates_and_ups(struct rig *rig, const struct problem *problem,
                               const struct matrix **out)
{
    struct shape shape = problem->shape;
    struct error error;
    struct tensor tensors[2 * MOST_EXPERTS];
    struct matrix_source sources[2 * MOST_EXPERTS];
    const float *gains = rig_vector(rig, problem->gains, shape.width);

    for (size_t i = 0; i < 2 * shape.experts; i++) {
        const float *weights = problem->gates_and_ups + i * shape.inner * shape.width;
        test_require(
            memory_tensor_open(TENSOR_F32, shape.inner, shape.width, weights, &tensors[i], &error),
            &error);
        sources[i] = (struct matrix_source){
            .parts = {&tensors[i]},
            .part_count = 1,
            .inputs = shape.width,
            .outputs = shape.inner,
            .input_gains = gains,
        };
    }

    test_require(rig->op->load_matrices(rig->backend, sources, 2 * shape.experts, out, &error),
                 &error);
    for (size_t i = 0; i < 2 * shape.experts; i++) {
        memory_tensor_close(&tensors[i]);
    }
}

static const struct expert *load_experts(struct rig *rig, const struct problem *problem)
{
    struct shape shape = problem->shape;
    const struct matrix *matrices[2 * MOST_EXPERTS];
    load_gates_and_ups(rig, problem, matrices);

    struct expert *experts = rig_array(rig, shape.experts, sizeof *experts);
    for (size_t id = 0; id < shape.experts; id++) {
        const float *biases = problem->inner_biases + id * 2 * shape.inner;
        const float *down = problem->downs + id * shape.width * shape.inner;
        experts[id] = (struct expert){
            .gate = {.weights = matrices[2 * id], .bias = rig_vector(rig, biases, shape.inner)},
            .up = {.weights = matrices[2 * id + 1],
                   .bias = rig_vector(rig, biases + shape.inner, shape.inner)},
            .down = {.weights = rig_matrix(rig, down, shape.inner, shape.width),
                     .bias = rig_vector(rig, problem->down_biases + id * shape.width, shape.width)},
        };
    }
    return experts;
}

static struct activations filled(struct rig *rig, const float *values, size_t rows, size_t width)
{
    struct activations activations = rig_activations(rig, width);
    activations.rows = rows;
    for (size_t row = 0; row < rows; row++) {
        memcpy(activations.data + row * activations.stride, values + row * width,
               width * sizeof *values);
    }
    return activations;
}

/* All the rows at once, then only the first, and then none. */
static void check_and_close(struct rig *rig, const struct problem *problem, const float *expected)
{
    struct shape shape = problem->shape;
    struct activations inner = rig_activations(rig, shape.inner);
    struct experts experts = {load_experts(rig, problem), shape.experts, EPILOGUE_SILU, shape.clamp,
                              &inner};

    const size_t row_counts[] = {shape.rows, 1, 0};
    for (size_t i = 0; i < ARRAY_LENGTH(row_counts); i++) {
        size_t rows = row_counts[i];
        struct activations in = filled(rig, problem->rows, rows, shape.width);
        struct activations routes = filled(rig, problem->routes, rows, 2 * shape.chosen);
        struct activations out = filled(rig, problem->before, shape.rows, shape.width);

        rig_begin(rig, 0, rows);
        rig->op->mix_experts(rig->backend, &experts, &routes, shape.epilogue, &in, &out);
        assert_int_equal(out.rows, rows);
        assert_memory_equal(rig_read(rig, &out), expected, rows * shape.width * sizeof *expected);
    }
    rig_close(rig);
}

static void every_kernel_gives_the_plain_bits(void **state)
{
    (void)state;
    struct int8_table tables[INT8_MAX_TABLES];
    size_t table_count = int8_tables_list(tables);

    for (size_t s = 0; s < ARRAY_LENGTH(shapes); s++) {
        struct problem problem = draw_problem(shapes[s]);
        const float *expected = solve(&problem, false);
        for (enum isa isa = ISA_PORTABLE; isa < ISA_COUNT; isa = isa_next(isa)) {
            check_and_close(rig_open_native(isa, 1 + (s + isa) % 3), &problem, expected);
        }

        expected = solve(&problem, true);
        for (size_t t = 0; t < table_count; t++) {
            check_and_close(int8_table_open(&tables[t], 1 + (s + t) % 3), &problem, expected);
        }
        free_problem(&problem);
    }
}

static void an_exact_matrix_is_not_rounded_at_int8(void **state)
{
    (void)state;
    struct int8_table tables[INT8_MAX_TABLES];
    struct rig *rig = int8_table_open(&tables[int8_tables_list(tables) - 1], 2);
    const struct plain_matrix shape = {.inputs = 70, .outputs = 50};
    const float *weights = rig_random(rig, shape.inputs * shape.outputs, 0, 1);
    const float *bias = rig_random(rig, shape.outputs, 0, 1);
    const float *row = rig_random(rig, shape.inputs, 0, 1);

    struct error error;
    struct tensor tensor;
    test_require(
        memory_tensor_open(TENSOR_F32, shape.outputs, shape.inputs, weights, &tensor, &error),
        &error);
    struct matrix_source source = {
        {&tensor}, 1, .inputs = shape.inputs, .outputs = shape.outputs, .is_exact = true};
    struct linear linear = {.bias = rig_vector(rig, bias, shape.outputs)};
    test_require(rig->op->load_matrices(rig->backend, &source, 1, &linear.weights, &error), &error);
    memory_tensor_close(&tensor);

    struct activations in = filled(rig, row, 1, shape.inputs);
    struct activations out = rig_activations(rig, shape.outputs);
    rig_begin(rig, 0, 1);
    rig->op->linear(rig->backend, &linear, EPILOGUE_STORE, &in, &out);

    float *expected = rig_array(rig, shape.outputs, sizeof *expected);
    multiply(false, &shape, weights, bias, row, expected);
    assert_memory_equal(rig_read(rig, &out), expected, shape.outputs * sizeof *expected);
    rig_close(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_gives_the_plain_bits),
        cmocka_unit_test(an_exact_matrix_is_not_rounded_at_int8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
