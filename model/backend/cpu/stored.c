#include "model/backend/cpu/stored.h"

#include "base/bounds.h"
#include "base/half.h"
#include "model/backend/cpu/coded.h"
#include "model/backend/cpu/patches.h"

static bool stays_quantised(const struct matrix_source *source, const struct tensor *part)
{
    return part->type == TENSOR_QUANTISED && source->layout == MATRIX_BY_OUTPUT &&
           !source->is_exact && part->blocks.column_order == NULL && coded_can_hold(&part->coding);
}

static size_t part_outputs(const struct matrix_source *source, size_t part)
{
    return source->parts[part]->element_count / source->inputs / size_max(source->output_step, 1);
}

static struct matrix_section describe_part(const struct matrix_source *source,
                                           const struct tensor *part, size_t panel_columns)
{
    struct matrix_section section = {.type = tensor_float_type(part)};
    if (stays_quantised(source, part)) {
        section.type = TENSOR_QUANTISED;
        section.layout = coded_layout(&part->coding, panel_columns);
        section.panel_bytes = code_layout_bytes(&section.layout, source->inputs);
    } else {
        section.panel_bytes = panel_columns * source->inputs * tensor_type_bytes(section.type);
    }
    return section;
}

static bool are_alike(const struct matrix_section *a, const struct matrix_section *b)
{
    return a->type == b->type && coding_equal(&a->layout.coding, &b->layout.coding);
}

static size_t divide(const struct matrix_source *source, size_t panel_columns,
                     struct matrix_section *out)
{
    size_t count = 0;
    size_t output = 0;
    for (size_t part = 0; part < source->part_count; part++) {
        struct matrix_section own = describe_part(source, source->parts[part], panel_columns);
        if (count == 0 || !are_alike(&out[count - 1], &own)) {
            own.first_output = output;
            out[count++] = own;
        }
        output += part_outputs(source, part);
        out[count - 1].end_output = output;
    }
    return count;
}

size_t stored_column_bytes(const struct matrix_source *source)
{
    size_t bytes = 0;
    for (size_t part = 0; part < source->part_count; part++) {
        bytes +=
            part_outputs(source, part) * describe_part(source, source->parts[part], 1).panel_bytes;
    }
    return size_divide_up(bytes, size_max(source->outputs, 1));
}

static char *first_weight(const struct matrix *matrix, size_t output)
{
    size_t element_bytes = tensor_type_bytes(cpu_matrix_section(matrix, output)->type);
    return cpu_matrix_panel(matrix, output) + output % matrix->panel_columns * element_bytes;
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

/* One part of a matrix. */
struct packing {
    const struct matrix *matrix;
    enum tensor_type type;
    size_t first_output;
};

static void pack_patch(void *context, const struct patch *patch)
{
    const struct packing *packing = context;
    const struct matrix *matrix = packing->matrix;
    size_t element_bytes = tensor_type_bytes(packing->type);
    size_t count = 0;

    for (size_t o = 0; o < patch->output_count; o += count) {
        size_t output = packing->first_output + patch->first_output + o;
        count = size_min(matrix->panel_columns - output % matrix->panel_columns,
                         patch->output_count - o);

        char *to = first_weight(matrix, output);
        const char *from = (const char *)patch->weights + o * patch->output_stride * element_bytes;
        for (size_t i = 0; i < matrix->inputs; i++) {
            gather(to + i * matrix->panel_columns * element_bytes,
                   from + i * patch->input_stride * element_bytes, count, patch->output_stride,
                   packing->type);
        }
    }
}

static bool pack_part(struct cpu_backend *cpu, const struct matrix_source *source, size_t part,
                      const struct matrix *matrix, size_t first_output, struct error *error)
{
    const struct matrix_section *section = cpu_matrix_section(matrix, first_output);
    if (section->type == TENSOR_QUANTISED) {
        return coded_pack(source->parts[part], section, first_output, cpu->threads, error);
    }

    struct matrix_source alone = *source;
    alone.parts[0] = source->parts[part];
    alone.part_count = 1;
    struct packing packing = {matrix, section->type, first_output};
    struct patch_reader reader = {section->type, pack_patch, &packing};
    return patches_read(&alone, &reader, cpu->threads, error);
}

static bool pack(struct cpu_backend *cpu, const struct matrix_source *sources,
                 struct matrix *matrices, size_t count, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        size_t output = 0;
        for (size_t part = 0; ok && part < sources[i].part_count; part++) {
            ok = pack_part(cpu, &sources[i], part, &matrices[i], output, error);
            output += part_outputs(&sources[i], part);
        }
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
    enum tensor_type type = cpu_matrix_section(matrix, output)->type;
    if (type == TENSOR_QUANTISED) {
        coded_read_column(cpu->kernels, matrix, output, out);
        return;
    }

    const char *stored = first_weight(matrix, output);
    size_t stride = matrix->panel_columns * tensor_type_bytes(type);
    for (size_t input = 0; input < matrix->inputs; input++) {
        out[input] = widen_weight(type, stored + input * stride);
    }
}

const struct matrix_format matrix_format_stored = {
    .divide = divide,
    .pack = pack,
    .read_column = read_column,
};

static void multiply_floats(const struct cpu_backend *cpu, const struct product *product)
{
    if (product->type == TENSOR_QUANTISED) {
        cpu->kernels->multiply_codes(product);
    } else {
        cpu->kernels->multiply(product);
    }
}

struct cpu_multiplier stored_multiplier(const struct cpu_kernels *kernels)
{
    return (struct cpu_multiplier){
        .format = &matrix_format_stored,
        .panel_columns = kernels->panel_columns,
        .multiply = multiply_floats,
    };
}
