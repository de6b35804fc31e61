/* Quantised matrices against their dequantised copies, on each CPU backend and instruction set. */
#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "model/backend/registry.h"
#include "tests/model/conformance/rig.h"
#include "tests/model/files/quantised_samples.h"

/* One matrix, loaded as it is and as a copy. */
struct pair {
    struct rig *rig;
    char name[128];
    struct matrix_source source;
    struct linear quantised;
    struct linear copy;
};

static struct matrix_source join(struct quantised_sample *const *samples, size_t count)
{
    struct matrix_source source = {
        .part_count = count, .type = TENSOR_F32, .inputs = samples[0]->tensor.shape[1]};
    for (size_t i = 0; i < count; i++) {
        source.parts[i] = &samples[i]->tensor;
        source.outputs += samples[i]->tensor.shape[0];
    }
    return source;
}

static const struct matrix *load(struct rig *rig, const struct matrix_source *source)
{
    struct error error;
    const struct matrix *matrix = rig->op->load_matrix(rig->backend, source, &error);
    test_require(matrix != NULL, &error);
    return matrix;
}

static struct pair load_pair(struct rig *rig, const char *where, struct matrix_source source)
{
    float *weights = rig_array(rig, source.outputs * source.inputs, sizeof *weights);
    for (size_t i = 0, done = 0; i < source.part_count; i++) {
        struct error error;
        size_t count = source.parts[i]->element_count;
        test_require(tensor_read_floats(source.parts[i], 0, count, weights + done, &error), &error);
        done += count;
    }

    const float *bias = rig_vector(rig, rig_random(rig, source.outputs, 0, 1e-30F), source.outputs);
    struct pair pair = {
        .rig = rig,
        .source = source,
        .quantised = {.weights = load(rig, &source), .bias = bias},
        .copy = {.weights = rig_matrix(rig, weights, source.inputs, source.outputs), .bias = bias},
    };
    snprintf(pair.name, sizeof pair.name, "%s, %s, %zu inputs, %zu outputs", where,
             source.parts[0]->type_name, source.inputs, source.outputs);
    return pair;
}

static const float *look_up_all(const struct pair *pair, const struct matrix *table)
{
    struct rig *rig = pair->rig;
    struct activations out = rig_activations(rig, pair->source.inputs);
    rig_begin(rig, 0, pair->source.outputs);
    rig->op->embed(rig->backend, &(struct embedding){.table = table, .scale = 1}, &out);
    return rig_read(rig, &out);
}

static void check_embedding(const struct pair *pair)
{
    require_same_floats(pair->name, look_up_all(pair, pair->quantised.weights),
                        look_up_all(pair, pair->copy.weights),
                        pair->source.outputs * pair->source.inputs);
}

/* The second product adds to the first, which shows a column that is given twice. */
static const float *multiply(const struct pair *pair, const struct linear *linear,
                             const struct activations *in)
{
    struct rig *rig = pair->rig;
    struct activations out = rig_activations(rig, pair->source.outputs);
    rig_begin(rig, 0, in->rows);
    rig->op->linear(rig->backend, linear, EPILOGUE_STORE, in, &out);
    rig->op->linear(rig->backend, linear, EPILOGUE_ADD, in, &out);
    return rig_read(rig, &out);
}

/* That batch, and each of the small ones that have kernels of their own. */
static void check_products(const struct pair *pair, size_t most_rows)
{
    struct activations in = rig_activations(pair->rig, pair->source.inputs);
    rig_fill(pair->rig, &in, most_rows);
    const float *expected = multiply(pair, &pair->copy, &in);

    for (; in.rows > 0; in.rows = in.rows > 6 ? 6 : in.rows - 1) {
        require_same_floats(pair->name, multiply(pair, &pair->quantised, &in), expected,
                            in.rows * pair->source.outputs);
    }
}

static size_t fit_inputs(const struct sample_scheme *scheme, size_t inputs)
{
    bool has_whole_units = scheme->format->unpack_scales != NULL;
    return has_whole_units ? size_round_up(inputs, scheme->format->unit_elements) : inputs;
}

static void check_scheme(struct rig *rig, const char *where, const struct sample_scheme *scheme,
                         size_t inputs, size_t outputs, size_t most_rows)
{
    struct quantised_sample *sample =
        quantised_sample_draw(scheme, outputs, fit_inputs(scheme, inputs), &rig->seed);
    struct pair pair = load_pair(rig, where, join(&sample, 1));
    check_embedding(&pair);
    check_products(&pair, most_rows);
    quantised_sample_free(sample);
}

static void every_format_gives_the_bits_of_its_copy(void **state)
{
    (void)state;
    for (enum isa isa = 0; isa < ISA_COUNT; isa = isa_next(isa)) {
        for (size_t i = 0; i < sample_scheme_count; i++) {
            struct rig *rig = rig_open_native(isa, 1 + i % 3);
            check_scheme(rig, isa_name(isa), &sample_schemes[i], 288, 50, 9);
            check_scheme(rig, isa_name(isa), &sample_schemes[i], 7 + 9 * i, 1 + i % 7, 2);
            rig_close(rig);
        }
    }
}

static void so_do_deep_matrices_and_large_batches(void **state)
{
    (void)state;
    for (enum isa isa = 0; isa < ISA_COUNT; isa = isa_next(isa)) {
        struct rig *rig = rig_open_native(isa, 2);
        for (size_t i = 0; i < sample_scheme_count; i += 5) {
            check_scheme(rig, isa_name(isa), &sample_schemes[i], 2080 + i, 3, 7);
        }
        check_scheme(rig, isa_name(isa), &sample_schemes[0], 256, 5, RIG_MAX_ROWS);
        rig_close(rig);
    }
}

/* The parts meet within vectors and within panels, and two neighbours are alike. */
static void check_mixed_parts(struct rig *rig, const char *where)
{
    const size_t schemes[MATRIX_MAX_PARTS] = {0, 0, 1, 14, 9, 20};
    const size_t outputs[MATRIX_MAX_PARTS] = {21, 30, 3, 42, 1, 170};
    struct quantised_sample *samples[MATRIX_MAX_PARTS];
    for (size_t i = 0; i < MATRIX_MAX_PARTS; i++) {
        samples[i] =
            quantised_sample_draw(&sample_schemes[schemes[i]], outputs[i], 256, &rig->seed);
    }

    struct pair pair = load_pair(rig, where, join(samples, MATRIX_MAX_PARTS));
    check_embedding(&pair);

    struct activations in = rig_activations(rig, pair.source.inputs);
    for (size_t rows = 1; rows < 10; rows += 8) {
        rig_fill(rig, &in, rows);
        require_same_floats(pair.name, multiply(&pair, &pair.quantised, &in),
                            multiply(&pair, &pair.copy, &in), rows * pair.source.outputs);
    }

    for (size_t i = 0; i < MATRIX_MAX_PARTS; i++) {
        quantised_sample_free(samples[i]);
    }
    rig_close(rig);
}

static void parts_of_one_matrix_may_differ_in_format(void **state)
{
    (void)state;
    for (enum isa isa = 0; isa < ISA_COUNT; isa = isa_next(isa)) {
        check_mixed_parts(rig_open_native(isa, 2), isa_name(isa));
    }
}

static void int8_quantises_them_as_it_does_the_copy(void **state)
{
    (void)state;
    struct subject subject = {.backend = "native", .precision = "int8", .isa = isa_best()};
    check_mixed_parts(rig_open(&subject), "int8");
}

static void openblas_multiplies_them_as_it_does_the_copy(void **state)
{
    (void)state;
#if defined(__aarch64__)
    skip(); /* scripts/test-arm has no OpenBLAS */
#endif
    struct subject subject = {.backend = "openblas", .precision = "f32", .isa = isa_best()};
    check_mixed_parts(rig_open(&subject), "openblas");
}

/* Such a weight spoils its own output, as it does in a copy, and no other. */
static void a_nan_in_fp8_reaches_the_product(void **state)
{
    (void)state;
    const struct sample_scheme scheme = {&block_format_fp8, 1, 0, SCALE_BF16, .rounds = true};
    for (enum isa isa = 0; isa < ISA_COUNT; isa = isa_next(isa)) {
        struct rig *rig = rig_open_native(isa, 1);
        struct quantised_sample *sample = quantised_sample_draw(&scheme, 2, 64, &rig->seed);
        assert_int_equal(pwrite(sample->tensor.descriptor, "\xFF", 1, 64 + 40), 1);

        struct pair pair = load_pair(rig, isa_name(isa), join(&sample, 1));
        struct activations in = rig_activations(rig, 64);
        rig_fill(rig, &in, 1);
        const float *got = multiply(&pair, &pair.quantised, &in);
        assert_true(isfinite(got[0]) && isnan(got[1]));
        quantised_sample_free(sample);
        rig_close(rig);
    }
}

static void weights_keep_their_size_as_the_estimate_says(void **state)
{
    (void)state;
    struct error error;
    const struct backend_kind *kind = backend_find("native", "f32", &error);
    struct rig *rig = rig_open_native(isa_best(), 1);

    for (size_t i = 0; i < sample_scheme_count; i++) {
        struct quantised_sample *sample =
            quantised_sample_draw(&sample_schemes[i], 48, 1536, &rig->seed);
        struct matrix_source source = join(&sample, 1);
        size_t estimate = source.outputs * kind->column_bytes(&source);
        bool is_expanded = sample_schemes[i].block_columns == 16;
        if (!is_expanded) {
            assert_in_range(estimate, sample->stored_bytes, sample->stored_bytes * 102 / 100);
        }

        /* The first matrix of a width also takes scratch. */
        load(rig, &source);
        size_t before = rig->backend->allocated_bytes;
        load(rig, &source);
        assert_in_range(rig->backend->allocated_bytes - before, estimate, estimate + 512);
        quantised_sample_free(sample);
    }
    rig_close(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_bits_of_its_copy),
        cmocka_unit_test(so_do_deep_matrices_and_large_batches),
        cmocka_unit_test(parts_of_one_matrix_may_differ_in_format),
        cmocka_unit_test(int8_quantises_them_as_it_does_the_copy),
        cmocka_unit_test(openblas_multiplies_them_as_it_does_the_copy),
        cmocka_unit_test(a_nan_in_fp8_reaches_the_product),
        cmocka_unit_test(weights_keep_their_size_as_the_estimate_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
