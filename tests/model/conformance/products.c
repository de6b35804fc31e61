/* Matrix products and their epilogues. */
#include "tests/model/conformance/cases.h"

#include <math.h>

#include "base/memory.h"
#include "tests/model/conformance/rig.h"

struct product_shape {
    size_t rows;
    size_t inputs;
    size_t outputs;
};

static float *random_weights(struct rig *rig, struct product_shape shape)
{
    return rig_random(rig, shape.inputs * shape.outputs, 0.0F, 2.0F / sqrtf((float)shape.inputs));
}

static double ended(enum epilogue epilogue, double y, double before)
{
    switch (epilogue) {
    case EPILOGUE_ADD:
        return before + y;
    case EPILOGUE_MULTIPLY:
        return before * y;
    case EPILOGUE_GELU:
        return y / 2 * (1 + tanh(sqrt(2 / M_PI) * (y + 0.044715 * y * y * y)));
    case EPILOGUE_SILU:
        return y / (1 + exp(-y));
    default:
        return y;
    }
}

/* Multiplies `in`, which holds `x`, into `out`, which holds `before`. Returns what it then holds.
 */
static const float *check_product(struct rig *rig, enum epilogue epilogue, bool has_bias,
                                  const struct activations *in, const float *x,
                                  struct activations *out, const float *before)
{
    struct product_shape shape = {in->rows, in->width, out->width};
    const float *weights = random_weights(rig, shape);
    const float *bias = rig_random(rig, shape.outputs, 0.0F, has_bias ? 1.0F : 0.0F);
    struct linear linear = {rig_matrix(rig, weights, shape.inputs, shape.outputs),
                            .bias = has_bias ? rig_vector(rig, bias, shape.outputs) : NULL};

    rig_begin(rig, 0, shape.rows);
    rig->op->linear(rig->backend, &linear, epilogue, in, out);
    const float *got = rig_read(rig, out);

    assert_int_equal(out->rows, shape.rows);
    for (size_t i = 0; i < shape.rows * shape.outputs; i++) {
        const float *row = x + i / shape.outputs * shape.inputs;
        const float *column = weights + i % shape.outputs * shape.inputs;
        double y = bias[i % shape.outputs];
        for (size_t k = 0; k < shape.inputs; k++) {
            y += (double)row[k] * column[k];
        }
        rig_require_near("product", i, got[i], ended(epilogue, y, before[i]),
                         rig->subject->tolerance.product);
    }
    return got;
}

void products_match_doubles_with_every_epilogue(void **state)
{
    const struct product_shape shapes[] = {{1, 1, 1}, {17, 23, 530}, {3, 1100, 50}, {130, 32, 16}};

    struct rig *rig = rig_open(*state);
    for (size_t s = 0; s < ARRAY_LENGTH(shapes); s++) {
        struct activations in = rig_activations(rig, shapes[s].inputs);
        struct activations out = rig_activations(rig, shapes[s].outputs);
        struct activations next = rig_activations(rig, 5);
        const float *x = rig_fill(rig, &in, shapes[s].rows);

        for (enum epilogue epilogue = EPILOGUE_STORE; epilogue <= EPILOGUE_SILU; epilogue++) {
            const float *before = rig_fill(rig, &out, shapes[s].rows);
            const float *y =
                check_product(rig, epilogue, (s + epilogue) % 2 == 0, &in, x, &out, before);

            /* One product's result must be fit for the next to read. */
            const float *unused = rig_array(rig, in.rows * next.width, sizeof(float));
            check_product(rig, EPILOGUE_STORE, false, &out, y, &next, unused);
        }
    }
    rig_close(rig);
}

void product_bits_do_not_depend_on_the_batch(void **state)
{
    const struct product_shape shape = {RIG_MAX_ROWS, 520, 40};
    const size_t batches[] = {1, 2, 15, 33, 128, 257};
    const struct subject *subject = *state;
    if (!subject->is_batch_invariant) {
        skip();
    }

    struct rig *rig = rig_open(subject);
    const float *rows = rig_random(rig, shape.rows * shape.inputs, 0.0F, 1.0F);
    struct embedding table = {rig_matrix(rig, rows, shape.inputs, shape.rows), .scale = 1.1F};
    struct linear linear = {
        .weights = rig_matrix(rig, random_weights(rig, shape), shape.inputs, shape.outputs)};
    struct activations in = rig_activations(rig, shape.inputs);
    struct activations out = rig_activations(rig, shape.outputs);

    const float *together = NULL;
    for (size_t i = 0; i <= ARRAY_LENGTH(batches); i++) {
        size_t count = i == 0 ? shape.rows : batches[i - 1];
        size_t first = shape.rows - count;
        rig_begin(rig, first, count);
        rig->op->embed(rig->backend, &table, &in);
        rig->op->linear(rig->backend, &linear, EPILOGUE_SILU, &in, &out);

        const float *got = rig_read(rig, &out);
        together = i == 0 ? got : together;
        assert_memory_equal(got, together + first * shape.outputs,
                            count * shape.outputs * sizeof *got);
    }
    rig_close(rig);
}
