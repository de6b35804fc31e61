#include "model/files/gguf/types.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "model/files/quantised_tensor.h"

struct gguf_type {
    const char *name;
    enum tensor_type type;
    const struct block_format *format;
};

static const struct gguf_type types[] = {
    [0] = {"F32", .type = TENSOR_F32},
    [1] = {"F16", .type = TENSOR_F16},
    [2] = {"Q4_0", TENSOR_QUANTISED, &block_format_q4_0},
    [3] = {"Q4_1", TENSOR_QUANTISED, &block_format_q4_1},
    [6] = {"Q5_0", TENSOR_QUANTISED, &block_format_q5_0},
    [7] = {"Q5_1", TENSOR_QUANTISED, &block_format_q5_1},
    [8] = {"Q8_0", TENSOR_QUANTISED, &block_format_q8_0},
    [9] = {"Q8_1", .type = TENSOR_OTHER},
    [10] = {"Q2_K", TENSOR_QUANTISED, &block_format_q2_k},
    [11] = {"Q3_K", TENSOR_QUANTISED, &block_format_q3_k},
    [12] = {"Q4_K", TENSOR_QUANTISED, &block_format_q4_k},
    [13] = {"Q5_K", TENSOR_QUANTISED, &block_format_q5_k},
    [14] = {"Q6_K", TENSOR_QUANTISED, &block_format_q6_k},
    [15] = {"Q8_K", .type = TENSOR_OTHER},
    [16] = {"IQ2_XXS", .type = TENSOR_OTHER},
    [17] = {"IQ2_XS", .type = TENSOR_OTHER},
    [18] = {"IQ3_XXS", .type = TENSOR_OTHER},
    [19] = {"IQ1_S", .type = TENSOR_OTHER},
    [20] = {"IQ4_NL", TENSOR_QUANTISED, &block_format_iq4_nl},
    [21] = {"IQ3_S", .type = TENSOR_OTHER},
    [22] = {"IQ2_S", .type = TENSOR_OTHER},
    [23] = {"IQ4_XS", TENSOR_QUANTISED, &block_format_iq4_xs},
    [24] = {"I8", .type = TENSOR_OTHER},
    [25] = {"I16", .type = TENSOR_OTHER},
    [26] = {"I32", .type = TENSOR_OTHER},
    [27] = {"I64", .type = TENSOR_OTHER},
    [28] = {"F64", .type = TENSOR_OTHER},
    [29] = {"IQ1_M", .type = TENSOR_OTHER},
    [30] = {"BF16", .type = TENSOR_BF16},
    [34] = {"TQ1_0", .type = TENSOR_OTHER},
    [35] = {"TQ2_0", .type = TENSOR_OTHER},
    [39] = {"MXFP4", TENSOR_QUANTISED, &block_format_mxfp4},
    [40] = {"NVFP4", .type = TENSOR_OTHER},
    [41] = {"Q1_0", .type = TENSOR_OTHER},
    [42] = {"Q2_0", .type = TENSOR_OTHER},
    [43] = {"F8_E4M3", .type = TENSOR_OTHER},
};

static bool refuse(const char *name, struct error *error)
{
    struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        if (types[i].name != NULL && types[i].type != TENSOR_OTHER) {
            buffer_append_format(&known, "%s%s", known.size > 0 ? ", " : "", types[i].name);
        }
    }
    error_set(error, ERROR_BAD_INPUT, "the type %s is not supported; Sheaf reads %s", name,
              known.data);
    buffer_free(&known);
    return false;
}

bool gguf_type_apply(uint32_t number, struct tensor *tensor, struct error *error)
{
    if (number >= ARRAY_LENGTH(types) || types[number].name == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "the type %" PRIu32 " is unknown", number);
    }

    const struct gguf_type *type = &types[number];
    if (type->type == TENSOR_OTHER) {
        return refuse(type->name, error);
    }
    if (type->format == NULL) {
        tensor->type = type->type;
        tensor->type_name = type->name;
        tensor->element_bytes = tensor_type_bytes(type->type);
        return true;
    }

    size_t columns = tensor->shape[tensor->rank - 1];
    if (tensor->rank < 2 || columns % type->format->unit_elements != 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "damaged: %s needs a matrix whose rows are whole blocks of %zu",
                         type->name, type->format->unit_elements);
    }
    quantised_tensor_set_format(tensor, type->format);
    return true;
}

uint64_t gguf_type_bytes(const struct tensor *tensor)
{
    return tensor->type == TENSOR_QUANTISED
               ? tensor->element_count / tensor->coding.columns * tensor->blocks.row_bytes
               : tensor->element_count * tensor->element_bytes;
}
