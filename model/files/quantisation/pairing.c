#include "model/files/quantisation/pairing.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/quantisation/activation_order.h"
#include "model/files/quantised_tensor.h"

static const char packed_suffix[] = "_packed";
static const char blocks_suffix[] = "_blocks";
static const char zero_points_suffix[] = "_zero_point";

/* After the name of the weights. "_scale_inv" is the inverse of what they were multiplied by, so
 * all of these multiply the codes. */
static const char *const scale_suffixes[] = {"_scale_inv", "_scale", "_scales"};

/* Sheaf computes rows and keeps its cache at its own precision. */
static const char *const activation_suffixes[] = {
    ".activation_scale", "_proj_activation_scale", ".input_scale",       ".input_zero_point",
    ".input_scale_ub",   ".output_scale",          ".output_zero_point", ".kv_scale",
    ".q_scale",          ".q_zero_point",          ".k_scale",           ".k_zero_point",
    ".v_scale",          ".v_zero_point",
};

struct pairing {
    const struct weight_schemes *schemes;
    const struct tensor_set *set;
    json_t *taken; /* its keys name the tensors that are parts of a matrix */
    struct error *error;
};

/* The tensors of one matrix, or of one stack of them. */
struct matrix_parts {
    const char *name; /* of the weights */
    const struct tensor *codes;
    const struct tensor *scales;
    const struct tensor *zero_points; /* or NULL */
    const struct tensor *shape;       /* or NULL */
    const struct tensor *groups;      /* or NULL */
};

static bool ends_with(const char *name, const char *suffix)
{
    size_t size = strlen(name);
    return size >= strlen(suffix) && strcmp(name + size - strlen(suffix), suffix) == 0;
}

static bool has_type(const struct tensor *tensor, const char *name)
{
    return strcmp(tensor->type_name, name) == 0;
}

/* The name of the weights whose codes these are, to free(); NULL for any other tensor. */
static char *name_weights(const struct tensor *tensor)
{
    const char *name = tensor->name;
    if (tensor->rank < 2 || ends_with(name, zero_points_suffix)) {
        return NULL;
    }
    if (ends_with(name, packed_suffix) || ends_with(name, blocks_suffix)) {
        return memory_copy(name, (size_t)(strrchr(name, '_') - name));
    }
    return has_type(tensor, "F8_E4M3") || has_type(tensor, "I8") ? memory_copy_string(name) : NULL;
}

/* NULL if there is no such tensor. */
static const struct tensor *take(struct pairing *pairing, const char *name, const char *suffix)
{
    char *whole_name = memory_format("%s%s", name, suffix);
    const struct tensor *tensor = tensor_set_find(pairing->set, whole_name);
    if (tensor != NULL) {
        json_object_set_new_nocheck(pairing->taken, whole_name, json_null());
    }
    free(whole_name);
    return tensor;
}

static bool take_parts(struct pairing *pairing, struct matrix_parts *parts)
{
    take(pairing, parts->codes->name, "");
    parts->zero_points = take(pairing, parts->name, zero_points_suffix);
    parts->shape = take(pairing, parts->name, "_shape");
    parts->groups = take(pairing, parts->name, "_g_idx");
    for (size_t i = 0; parts->scales == NULL && i < ARRAY_LENGTH(scale_suffixes); i++) {
        parts->scales = take(pairing, parts->name, scale_suffixes[i]);
    }

    return parts->scales != NULL || error_set(pairing->error, ERROR_BAD_INPUT,
                                              "tensor \"%s\" has no scales", parts->codes->name);
}

/* Packed integers leave the length of a row open, so a tensor states it. */
static bool read_stated_shape(const struct matrix_parts *parts, size_t *shape, struct error *error)
{
    const struct tensor *stated = parts->shape;
    if (stated == NULL || stated->element_count != parts->codes->rank ||
        !(has_type(stated, "I64") || has_type(stated, "I32"))) {
        return error_set(error, ERROR_BAD_INPUT, "tensor \"%s_shape\" must list %zu sizes",
                         parts->name, parts->codes->rank);
    }

    for (size_t axis = 0; axis < stated->element_count; axis++) {
        uint64_t size = 0; /* little-endian, so an I32 fills its low half */
        if (!tensor_read(stated, axis, 1, &size, error)) {
            return false;
        }
        shape[axis] = size;
    }
    return true;
}

static bool find_shape(const struct matrix_parts *parts, struct quantised_parts *out,
                       struct error *error)
{
    const struct tensor *codes = parts->codes;
    out->rank = codes->rank;
    memcpy(out->shape, codes->shape, sizeof out->shape);
    if (has_type(codes, "I32")) {
        return read_stated_shape(parts, out->shape, error);
    }

    /* gpt-oss gives the bytes of each block an axis of their own. */
    if (ends_with(codes->name, blocks_suffix) && codes->rank > 2) {
        out->rank--;
        out->shape[out->rank - 1] *= codes->shape[out->rank];
    }
    if (has_type(codes, "U8")) {
        out->shape[out->rank - 1] *= 2;
    }
    return true;
}

static bool try_scheme(const struct weight_scheme *scheme, const struct matrix_parts *matrix,
                       struct quantised_parts parts, struct tensor *out, struct error *error)
{
    if (scheme->is_asymmetric && parts.zero_points == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "tensor \"%s\" has no zero points",
                         parts.codes->name);
    }
    if (scheme->scatters_groups && matrix->groups == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "tensor \"%s_g_idx\" is missing", matrix->name);
    }

    parts.format = scheme->format;
    parts.block_rows = scheme->block_rows;
    parts.block_columns = scheme->block_columns;
    parts.rounds_to_scale_type = scheme->rounds_to_scale_type;
    return quantised_tensor_join(&parts, out, error);
}

static bool are_read_alike(const struct tensor *a, const struct tensor *b)
{
    return coding_equal(&a->coding, &b->coding) && a->blocks.block_rows == b->blocks.block_rows;
}

static bool join(const struct pairing *pairing, const struct matrix_parts *matrix,
                 struct tensor *out)
{
    struct quantised_parts parts = {
        .codes = matrix->codes, .scales = matrix->scales, .zero_points = matrix->zero_points};
    if (!find_shape(matrix, &parts, pairing->error)) {
        return false;
    }

    /* The error is this one, unless a scheme for such codes says more. */
    error_set(pairing->error, ERROR_BAD_INPUT,
              "tensor \"%s\" is %s, which no scheme in config.json stores", matrix->codes->name,
              matrix->codes->type_name);

    bool has_fit = false;
    for (size_t i = 0; i < pairing->schemes->count; i++) {
        const struct weight_scheme *scheme = &pairing->schemes->items[i];
        struct tensor fit = {0};
        if (!has_type(matrix->codes, scheme->format->element_type) ||
            !try_scheme(scheme, matrix, parts, &fit, pairing->error)) {
            continue;
        }
        if (has_fit && !are_read_alike(out, &fit)) {
            return error_set(pairing->error, ERROR_BAD_INPUT,
                             "tensor \"%s\" fits two of the schemes in config.json",
                             matrix->codes->name);
        }
        *out = fit;
        has_fit = true;
    }
    return has_fit &&
           (matrix->groups == NULL || activation_order_apply(matrix->groups, out, pairing->error));
}

static bool is_for_activations(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(activation_suffixes); i++) {
        if (ends_with(name, activation_suffixes[i])) {
            return true;
        }
    }
    return false;
}

static void remove_taken(struct tensor_set *set, const json_t *taken)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        const char *name = set->items[i]->name;
        if (json_object_get(taken, name) == NULL && !is_for_activations(name)) {
            set->items[kept++] = set->items[i];
        }
    }
    set->count = kept;
}

bool pairing_apply(const struct weight_schemes *schemes, struct tensor_set *set,
                   struct paired_tensors *out, struct error *error)
{
    struct pairing pairing = {schemes, set, json_object(), error};
    size_t capacity = 0;

    bool ok = true;
    for (size_t i = 0; ok && i < set->count; i++) {
        char *name = name_weights(set->items[i]);
        if (name == NULL) {
            continue;
        }

        struct matrix_parts parts = {.name = name, .codes = set->items[i]};
        struct tensor joined = {0};
        ok = take_parts(&pairing, &parts) && join(&pairing, &parts, &joined);

        joined.name = name;
        out->items = memory_grow(out->items, &capacity, out->count + 1, sizeof joined);
        out->items[out->count++] = joined;
    }

    if (ok) {
        remove_taken(set, pairing.taken);
        tensor_set_add(set, out->items, out->count);
    }
    json_decref(pairing.taken);
    return ok && tensor_set_sort(set, error);
}

void pairing_free(struct paired_tensors *paired)
{
    for (size_t i = 0; i < paired->count; i++) {
        free(paired->items[i].name);
        free((void *)paired->items[i].blocks.column_order);
    }
    free(paired->items);
}
