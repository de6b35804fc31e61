#include "model/backend/cuda/self_check.h"

#include <math.h>
#include <stdlib.h>

#include "model/backend/cpu/native.h"
#include "model/backend/cuda/self_check_model.h"

/* Of a step's largest number. The first is too tight for TF32. */
static const double tolerance_f32 = 1e-4;
static const double tolerance_bf16 = 5e-2;

struct comparison {
    size_t device;
    double tolerance;
    struct self_check_result expected;
    struct self_check_result found;
};

static double value_at(const struct self_check_result *result, size_t index)
{
    return result->values[index / result->width * result->stride + index % result->width];
}

static bool refuse(const struct comparison *both, const char *name, double found, double expected,
                   struct error *error)
{
    return error_set(error, ERROR_SYSTEM,
                     "CUDA device %zu failed its self-check: for %s it gives %g where the CPU "
                     "gives %g",
                     both->device, name, found, expected);
}

static bool compare_values(const struct comparison *both, struct error *error)
{
    size_t count = both->expected.rows * both->expected.width;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmax(largest, fabs(value_at(&both->expected, i)));
    }

    for (size_t i = 0; i < count; i++) {
        double found = value_at(&both->found, i);
        double expected = value_at(&both->expected, i);
        if (!(fabs(found - expected) <= both->tolerance * largest)) {
            return refuse(both, both->found.name, found, expected, error);
        }
    }
    return true;
}

/* With the device's own logits, which leaves no room for rounding but in the total. */
static bool compare_summary(const struct comparison *both, size_t row, struct error *error)
{
    const struct logit_summary *summary = &both->found.summaries[row];
    const float *logits = both->found.values + row * both->found.stride;

    float best = -INFINITY;
    double total = 0;
    size_t count = 0;
    for (size_t i = 0; i < both->found.width; i++) {
        best = fmaxf(best, logits[i]);
        total += exp((double)logits[i] - summary->best);
        count += logits[i] > summary->ceiling;
    }

    if (summary->best != best) {
        return refuse(both, "the best logit", summary->best, best, error);
    }
    if (summary->count != count) {
        return refuse(both, "the number of best logits", summary->count, (double)count, error);
    }
    return fabs(summary->total - total) <= tolerance_f32 * total ||
           refuse(both, "the softmax's total", summary->total, total, error);
}

static bool compare_steps(const struct cuda_backend *cuda, struct self_check_model *on_device,
                          struct self_check_model *on_cpu, struct error *error)
{
    struct comparison both = {
        .device = cuda->device,
        .tolerance = cuda->is_bf16 ? tolerance_bf16 : tolerance_f32,
    };

    bool ok = true;
    for (size_t step = 0; ok && step < SELF_CHECK_STEPS; step++) {
        ok = self_check_model_run(on_device, step, &both.found, error) &&
             self_check_model_run(on_cpu, step, &both.expected, error) &&
             compare_values(&both, error);
    }
    for (size_t row = 0; ok && row < both.found.rows; row++) {
        ok = compare_summary(&both, row, error);
    }
    return ok;
}

bool cuda_self_check(struct backend *device, const struct attention_shape *shape,
                     struct error *error)
{
    struct cuda_backend *cuda = cuda_of(device);
    cuda->is_for_self_check = true;

    struct backend *cpu = backend_native.open(&cuda->options, error);
    struct self_check_model *on_cpu = cpu != NULL ? self_check_model_load(cpu, shape, error) : NULL;
    struct self_check_model *on_device =
        on_cpu != NULL ? self_check_model_load(device, shape, error) : NULL;
    bool ok = on_device != NULL && compare_steps(cuda, on_device, on_cpu, error);

    device->operations->close(device);
    if (cpu != NULL) {
        cpu->operations->close(cpu);
    }
    free(on_device);
    free(on_cpu);
    return ok;
}
