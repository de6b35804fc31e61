/* Panels that keep the weights at their stored width. */
#include "base/bounds.h"
#include "base/half.h"
#include "model/backend/cpu/matrix.h"
#include "model/backend/cpu/patches.h"

static size_t column_bytes(const struct matrix_source *source)
{
    return source->inputs * tensor_type_bytes(source->type);
}

static char *first_weight(const struct matrix *matrix, size_t output)
{
    size_t index = output % matrix->panel_columns;
    return cpu_matrix_panel(matrix, output) + index * tensor_type_bytes(matrix->type);
}

/* Copies `count` weights that lie `stride` apart to neighbouring places. */
static void gather(void *to, const void *from, size_t count, size_t stride, enum tensor_type type)
{
    if (type == TENSOR_F32) {
        for (size_t i = 0; i < count; i++) {
            ((float *)to)[i] = ((const float *)from)[i * stride];
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            ((uint16_t *)to)[i] = ((const uint16_t *)from)[i * stride];
        }
    }
}

static void pack_patch(void *context, const struct patch *patch)
{
    const struct matrix *matrix = context;
    size_t element_bytes = tensor_type_bytes(matrix->type);
    size_t count = 0;

    for (size_t o = 0; o < patch->output_count; o += count) {
        size_t output = patch->first_output + o;
        count = size_min(matrix->panel_columns - output % matrix->panel_columns,
                         patch->output_count - o);

        char *to = first_weight(matrix, output);
        const char *from = (const char *)patch->weights + o * patch->output_stride * element_bytes;
        for (size_t i = 0; i < matrix->inputs; i++) {
            gather(to + i * matrix->panel_columns * element_bytes,
                   from + i * patch->input_stride * element_bytes, count, patch->output_stride,
                   matrix->type);
        }
    }
}

static bool pack(struct cpu_backend *cpu, const struct matrix_source *sources,
                 struct matrix *matrices, size_t count, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct patch_reader reader = {matrices[i].type, pack_patch, &matrices[i]};
        ok = patches_read(&sources[i], &reader, cpu->threads, error);
    }
    return ok;
}

static float widen_weight(enum tensor_type type, const void *stored)
{
    if (type == TENSOR_F32) {
        return *(const float *)stored;
    }

    uint16_t bits = *(const uint16_t *)stored;
    return type == TENSOR_BF16 ? half_widen_bf16(bits) : half_widen_f16(bits);
}

static void read_column(const struct cpu_backend *cpu, const struct matrix *matrix, size_t output,
                        float *out)
{
    (void)cpu;
    const char *stored = first_weight(matrix, output);
    size_t stride = matrix->panel_columns * tensor_type_bytes(matrix->type);
    for (size_t input = 0; input < matrix->inputs; input++) {
        out[input] = widen_weight(matrix->type, stored + input * stride);
    }
}

const struct matrix_format matrix_format_stored = {
    .column_bytes = column_bytes,
    .pack = pack,
    .read_column = read_column,
};

static void multiply_floats(const struct cpu_backend *cpu, const struct product *product)
{
    cpu->kernels->multiply(product);
}

struct cpu_multiplier cpu_matrix_float_multiplier(const struct cpu_kernels *kernels)
{
    return (struct cpu_multiplier){
        .format = &matrix_format_stored,
        .panel_columns = kernels->panel_columns,
        .multiply = multiply_floats,
    };
}
