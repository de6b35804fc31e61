#include "model/backend/cpu/patches.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

struct reading_thread {
    void *rows;
    struct error error;
};

/* One part of a matrix. */
struct reading {
    const struct patch_reader *reader;
    const struct tensor *tensor;
    enum matrix_layout layout;
    size_t first_output;
    struct reading_thread *threads;
};

static struct patch patch_of_rows(const struct reading *reading, size_t first, size_t count)
{
    size_t row_size = reading->tensor->shape[1];
    if (reading->layout == MATRIX_BY_INPUT) {
        return (struct patch){
            .first_input = first,
            .input_count = count,
            .input_stride = row_size,
            .first_output = reading->first_output,
            .output_count = row_size,
            .output_stride = 1,
        };
    }
    return (struct patch){
        .input_count = row_size,
        .input_stride = 1,
        .first_output = reading->first_output + first,
        .output_count = count,
        .output_stride = row_size,
    };
}

static bool read_rows(const struct reading *reading, size_t first, size_t count,
                      struct reading_thread *own)
{
    const struct tensor *tensor = reading->tensor;
    size_t row_size = tensor->shape[1];
    if (own->rows == NULL) {
        own->rows = memory_allocate(size_min(PATCH_ROWS, tensor->shape[0]),
                                    row_size * tensor_type_bytes(reading->reader->type));
    }

    if (reading->reader->type == TENSOR_F32) {
        return tensor_read_floats(tensor, first * row_size, count * row_size, own->rows,
                                  &own->error);
    }
    return tensor_read(tensor, first * row_size, count * row_size, own->rows, &own->error);
}

static void read_strip(void *context, size_t strip, size_t thread)
{
    const struct reading *reading = context;
    struct reading_thread *own = &reading->threads[thread];
    size_t row_count = reading->tensor->shape[0];
    size_t patch_count = size_divide_up(row_count, PATCH_ROWS);

    size_t end = patch_count * (strip + 1) / PATCH_STRIPS;
    for (size_t index = patch_count * strip / PATCH_STRIPS; index < end; index++) {
        size_t first = index * PATCH_ROWS;
        size_t count = size_min(PATCH_ROWS, row_count - first);
        if (!read_rows(reading, first, count, own)) {
            return;
        }

        struct patch patch = patch_of_rows(reading, first, count);
        patch.weights = own->rows;
        patch.strip = strip;
        reading->reader->take(reading->reader->context, &patch);
    }
}

static bool read_part(struct reading reading, struct thread_pool *threads, struct error *error)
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
        free(reading.threads[thread].rows);
    }
    free(reading.threads);
    return ok;
}

bool patches_read(const struct matrix_source *source, const struct patch_reader *reader,
                  struct thread_pool *threads, struct error *error)
{
    struct reading reading = {.reader = reader, .layout = source->layout};
    for (size_t part = 0; part < source->part_count; part++) {
        reading.tensor = source->parts[part];
        if (!read_part(reading, threads, error)) {
            return false;
        }
        reading.first_output += reading.tensor->element_count / source->inputs;
    }
    return true;
}
