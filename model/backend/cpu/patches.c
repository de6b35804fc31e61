#include "model/backend/cpu/patches.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

struct reading_thread {
    void *weights;
    struct error error;
};

/* One part of a matrix. */
struct reading {
    const struct patch_reader *reader;
    const struct tensor *tensor;
    size_t inputs;
    size_t first_output;
    size_t outputs;
    const char *whole; /* if its weights are stored by input: all, from its first output's */
    size_t output_step;
    struct reading_thread *threads;
};

const float *patch_output(const struct patch *patch, size_t output, size_t inputs, float *scratch)
{
    const float *weights = (const float *)patch->weights + output * patch->output_stride;
    if (patch->input_stride == 1) {
        return weights;
    }

    for (size_t i = 0; i < inputs; i++) {
        scratch[i] = weights[i * patch->input_stride];
    }
    return scratch;
}

static bool read_weights(const struct reading *reading, size_t first, size_t count, void *out,
                         struct error *error)
{
    return reading->reader->type == TENSOR_F32
               ? tensor_read_floats(reading->tensor, first, count, out, error)
               : tensor_read(reading->tensor, first, count, out, error);
}

/* `first` counts within the part. */
static bool read_patch(const struct reading *reading, size_t first, struct patch *patch)
{
    size_t element_bytes = tensor_type_bytes(reading->reader->type);
    patch->first_output = reading->first_output + first;
    patch->output_count = size_min(PATCH_OUTPUTS, reading->outputs - first);
    if (reading->whole != NULL) {
        patch->weights = reading->whole + first * reading->output_step * element_bytes;
        patch->input_stride = reading->outputs * reading->output_step;
        patch->output_stride = reading->output_step;
        return true;
    }

    struct reading_thread *own = &reading->threads[patch->thread];
    if (own->weights == NULL) {
        own->weights = memory_allocate(size_min(PATCH_OUTPUTS, reading->outputs),
                                       reading->inputs * element_bytes);
    }
    patch->weights = own->weights;
    patch->input_stride = 1;
    patch->output_stride = reading->inputs;
    return read_weights(reading, first * reading->inputs, patch->output_count * reading->inputs,
                        own->weights, &own->error);
}

static void read_strip(void *context, size_t strip, size_t thread)
{
    const struct reading *reading = context;
    size_t patch_count = size_divide_up(reading->outputs, PATCH_OUTPUTS);
    struct patch patch = {.strip = strip, .thread = thread};

    size_t end = patch_count * (strip + 1) / PATCH_STRIPS;
    for (size_t index = patch_count * strip / PATCH_STRIPS; index < end; index++) {
        if (!read_patch(reading, index * PATCH_OUTPUTS, &patch)) {
            return;
        }
        reading->reader->take(reading->reader->context, &patch);
    }
}

static bool read_strips(struct reading reading, struct thread_pool *threads, struct error *error)
{
    size_t thread_count = thread_pool_size(threads);
    reading.threads = memory_allocate(thread_count, sizeof *reading.threads);
    thread_pool_run(threads, PATCH_STRIPS, read_strip, &reading);

    bool ok = true;
    for (size_t thread = 0; thread < thread_count; thread++) {
        if (reading.threads[thread].error.code != ERROR_NONE) {
            *error = reading.threads[thread].error;
            ok = false;
        }
        free(reading.threads[thread].weights);
    }
    free(reading.threads);
    return ok;
}

static bool read_by_input(struct reading reading, size_t first_output, struct thread_pool *threads,
                          struct error *error)
{
    size_t count = reading.tensor->element_count;
    size_t element_bytes = tensor_type_bytes(reading.reader->type);
    char *whole = memory_map(count * element_bytes, error);
    if (whole == NULL) {
        return false;
    }

    reading.whole = whole + first_output * element_bytes;
    bool ok =
        read_weights(&reading, 0, count, whole, error) && read_strips(reading, threads, error);
    memory_unmap(whole, count * element_bytes);
    return ok;
}

bool patches_read(const struct matrix_source *source, const struct patch_reader *reader,
                  struct thread_pool *threads, struct error *error)
{
    struct reading reading = {
        .reader = reader,
        .inputs = source->inputs,
        .output_step = size_max(source->output_step, 1),
    };
    for (size_t part = 0; part < source->part_count; part++) {
        reading.tensor = source->parts[part];
        reading.outputs = reading.tensor->element_count / source->inputs / reading.output_step;

        bool ok = source->layout == MATRIX_BY_INPUT
                      ? read_by_input(reading, source->first_output, threads, error)
                      : read_strips(reading, threads, error);
        if (!ok) {
            return false;
        }
        reading.first_output += reading.outputs;
    }
    return true;
}
