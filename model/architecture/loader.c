#include "model/architecture/loader.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/memory.h"

void loader_fail(struct loader *loader, const char *format, ...)
{
    if (loader->failed) {
        return;
    }

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(loader->error->message, sizeof loader->error->message, format, arguments);
    va_end(arguments);

    if (loader->checkpoint->gguf_path != NULL) {
        error_prefix(loader->error, "once converted to the form of a Hugging Face model");
    }
    loader->error->code = ERROR_BAD_INPUT;
    loader->failed = true;
}

void loader_require(struct loader *loader, enum backend_feature feature)
{
    if ((loader->kind->features >> feature & 1) == 0) {
        loader->missing_features |= (feature_set)1 << feature;
    }
}

void loader_refuse_missing_features(struct loader *loader)
{
    struct buffer names = {0};
    for (enum backend_feature feature = 0; feature < FEATURE_COUNT; feature++) {
        if ((loader->missing_features >> feature & 1) != 0) {
            buffer_append_format(&names, "%s%s", names.size > 0 ? "; " : "", feature_name(feature));
        }
    }

    if (names.size > 0) {
        loader_fail(loader, "the %s backend cannot run what this model has: %s", loader->kind->name,
                    names.data);
    }
    buffer_free(&names);
}

bool loader_is_wrapped(const struct loader *loader)
{
    return loader->settings != loader->checkpoint->config;
}

const json_t *loader_value(struct loader *loader, const char *key)
{
    if (loader->read_keys != NULL) {
        json_object_set_new_nocheck(loader->read_keys, key, json_null());
    }

    const json_t *value = json_object_get(loader->section, key);
    return loader->failed || json_is_null(value) ? NULL : value;
}

static size_t read_whole_number(struct loader *loader, const char *key, size_t fallback,
                                json_int_t least, size_t limit)
{
    const json_t *value = loader_value(loader, key);
    if (value == NULL) {
        return fallback;
    }

    json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < least || (size_t)number > limit) {
        loader_fail(loader, "config.json: \"%s\" must be a whole number from %d to %zu", key,
                    (int)least, limit);
        return fallback;
    }
    return (size_t)number;
}

size_t loader_size(struct loader *loader, const char *key, size_t fallback, size_t limit)
{
    return read_whole_number(loader, key, fallback, 1, limit);
}

size_t loader_count(struct loader *loader, const char *key, size_t fallback, size_t limit)
{
    return read_whole_number(loader, key, fallback, 0, limit);
}

double loader_number(struct loader *loader, const char *key, double fallback)
{
    const json_t *value = loader_value(loader, key);
    if (value != NULL && !json_is_number(value)) {
        loader_fail(loader, "config.json: \"%s\" must be a number", key);
    }
    return json_is_number(value) ? json_number_value(value) : fallback;
}

double loader_positive(struct loader *loader, const char *key, double fallback)
{
    double number = loader_number(loader, key, fallback);
    if (!(number > 0)) {
        loader_fail(loader, "config.json: \"%s\" must be a number above 0", key);
        return 1;
    }
    return number;
}

bool loader_flag(struct loader *loader, const char *key, bool fallback)
{
    const json_t *value = loader_value(loader, key);
    if (value != NULL && !json_is_boolean(value)) {
        loader_fail(loader, "config.json: \"%s\" must be true or false", key);
    }
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

const char *loader_text(struct loader *loader, const char *key, const char *fallback)
{
    const json_t *value = loader_value(loader, key);
    if (value != NULL && !json_is_string(value)) {
        loader_fail(loader, "config.json: \"%s\" must be a string", key);
    }
    return json_is_string(value) ? json_string_value(value) : fallback;
}

void loader_refuse_unused(struct loader *loader, const char *key, const char *remedy)
{
    if (loader->read_names != NULL && loader_value(loader, key) != NULL) {
        loader_fail(loader, "config.json: \"%s\" would have no effect here; %s", key, remedy);
    }
}

void loader_set_scope(struct loader *loader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(loader->scope, sizeof loader->scope, format, arguments);
    va_end(arguments);
}

char *loader_whole_name(const struct loader *loader, size_t prefix, const char *name)
{
    /* A text model that was saved from a wrapper may keep the wrapper's names. */
    const char *prefixes[LOADER_PREFIX_COUNT] = {
        loader->optional_prefix != NULL ? loader->optional_prefix : "",
        "",
        "model.language_model.",
        "language_model.model.",
        "language_model.",
    };
    return memory_format("%s%s%s", prefixes[prefix], loader->scope, name);
}

const struct tensor *loader_tensor(const struct loader *loader, const char *name)
{
    const struct tensor *tensor = NULL;
    for (size_t i = 0; tensor == NULL && i < LOADER_PREFIX_COUNT; i++) {
        char *whole_name = loader_whole_name(loader, i, name);
        tensor = checkpoint_tensor(loader->checkpoint, whole_name);
        free(whole_name);
    }
    return tensor;
}

void loader_allow_unread(struct loader *loader, const char *name)
{
    const struct tensor *tensor = loader_tensor(loader, name);
    if (tensor != NULL && loader->read_names != NULL) {
        json_object_set_new_nocheck(loader->read_names, tensor->name, json_null());
    }
}

void loader_tie_head(struct loader *loader, const char *name)
{
    loader->tied_table = loader_tensor(loader, name);
}

static char *format_shape(const size_t *shape, size_t rank)
{
    struct buffer text = {0};
    for (size_t axis = 0; axis < rank; axis++) {
        buffer_append_format(&text, "%s%zu", axis > 0 ? ", " : "", shape[axis]);
    }
    return buffer_take(&text);
}

const struct tensor *loader_checked_tensor(struct loader *loader, const char *name,
                                           const size_t *shape, size_t rank)
{
    if (!loader->checkpoint->has_weights) {
        return NULL;
    }

    const struct tensor *tensor = loader->failed ? NULL : loader_tensor(loader, name);
    if (tensor == NULL) {
        loader_fail(loader, "the weights have no tensor \"%s%s\"", loader->scope, name);
        return NULL;
    }

    if (loader->read_names != NULL) {
        json_object_set_new_nocheck(loader->read_names, tensor->name, json_null());
    }

    if (tensor->rank != rank || memcmp(tensor->shape, shape, rank * sizeof *shape) != 0) {
        char *expected = format_shape(shape, rank);
        char *found = format_shape(tensor->shape, tensor->rank);
        loader_fail(loader, "tensor \"%s\": expected [%s] from config.json, found [%s]",
                    tensor->name, expected, found);
        free(expected);
        free(found);
    } else if (tensor->type == TENSOR_OTHER) {
        loader_fail(loader, "tensor \"%s\" is %s; weights must be F32, F16 or BF16", tensor->name,
                    tensor->type_name);
    }
    return loader->failed ? NULL : tensor;
}

bool loader_is_loading(const struct loader *loader)
{
    return !loader->failed && loader->missing_features == 0 && loader->backend != NULL;
}

/* Accepts NULL. */
static void add_tensor(struct matrix_source *source, const struct tensor *tensor, size_t outputs)
{
    if (tensor == NULL) {
        return;
    }

    assert(source->part_count < MATRIX_MAX_PARTS);
    enum tensor_type type = tensor_float_type(tensor);
    source->type = source->part_count == 0 || source->type == type ? type : TENSOR_F32;
    source->parts[source->part_count++] = tensor;
    source->outputs += outputs;
}

static size_t column_bytes(const struct loader *loader, const struct matrix_source *source)
{
    return loader->kind->column_bytes != NULL && !source->is_exact
               ? loader->kind->column_bytes(source)
               : source->inputs * tensor_type_bytes(source->type);
}

static const struct matrix *load_matrix(struct loader *loader, const struct matrix_source *source)
{
    loader->weight_bytes += source->outputs * column_bytes(loader, source);
    if (!loader_is_loading(loader)) {
        return NULL;
    }

    struct backend *backend = loader->backend;
    const struct matrix *matrix = backend->operations->load_matrix(backend, source, loader->error);
    loader->failed = matrix == NULL;
    return matrix;
}

const struct matrix *loader_matrix(struct loader *loader, const char *name,
                                   enum matrix_layout layout, struct linear_inputs inputs,
                                   size_t outputs)
{
    struct matrix_source source = {
        .layout = layout, .inputs = inputs.count, .input_gains = inputs.gains};
    bool by_input = layout == MATRIX_BY_INPUT;
    size_t shape[] = {by_input ? inputs.count : outputs, by_input ? outputs : inputs.count};
    add_tensor(&source, loader_checked_tensor(loader, name, shape, ARRAY_LENGTH(shape)), outputs);
    return load_matrix(loader, &source);
}

const struct matrix *loader_tensor_matrix(struct loader *loader, const struct tensor *tensor,
                                          const float *input_gains)
{
    struct matrix_source source = {
        .layout = MATRIX_BY_OUTPUT, .inputs = tensor->shape[1], .input_gains = input_gains};
    add_tensor(&source, tensor, tensor->shape[0]);
    return load_matrix(loader, &source);
}

void loader_matrices(struct loader *loader, const struct matrix_source *sources, size_t count,
                     const struct matrix **out)
{
    size_t multiple = size_max(loader->kind->output_multiple, 1);
    for (size_t i = 0; i < count; i++) {
        loader->weight_bytes +=
            size_round_up(sources[i].outputs, multiple) * column_bytes(loader, &sources[i]);
    }

    struct backend *backend = loader->backend;
    if (loader_is_loading(loader)) {
        loader->failed =
            !backend->operations->load_matrices(backend, sources, count, out, loader->error);
    }
}

const float *loader_constants(struct loader *loader, const float *values, size_t size)
{
    loader->weight_bytes += size * sizeof *values;
    if (!loader_is_loading(loader)) {
        return NULL;
    }

    struct backend *backend = loader->backend;
    const float *vector = backend->operations->load_vector(backend, values, size, loader->error);
    loader->failed = vector == NULL;
    return vector;
}

static void read_vector(struct loader *loader, const char *name, size_t size, float *out)
{
    const struct tensor *tensor = loader_checked_tensor(loader, name, &size, 1);
    if (loader_is_loading(loader)) {
        loader->failed = !tensor_read_floats(tensor, 0, size, out, loader->error);
    }
}

const float *loader_offset_vector(struct loader *loader, const char *name, size_t size,
                                  float offset)
{
    if (loader->failed) {
        return NULL;
    }

    float *values = memory_allocate(size, sizeof *values);
    read_vector(loader, name, size, values);
    for (size_t i = 0; loader_is_loading(loader) && i < size; i++) {
        values[i] += offset;
    }

    const float *vector = loader_constants(loader, values, size);
    free(values);
    return vector;
}

const float *loader_vector(struct loader *loader, const char *name, size_t size)
{
    return loader_offset_vector(loader, name, size, 0.0F);
}

float loader_scalar(struct loader *loader, const char *name)
{
    float value = 0;
    read_vector(loader, name, 1, &value);
    return value;
}

size_t linear_parts_outputs(const struct linear_part *parts, size_t count)
{
    size_t outputs = 0;
    for (size_t i = 0; i < count; i++) {
        outputs += parts[i].outputs;
    }
    return outputs;
}

size_t linear_part_module_outputs(const struct linear_part *part)
{
    const struct row_selector *fused = &part->fused;
    bool is_fused = fused->period > 0 && fused->run > 0;
    return is_fused ? part->outputs / fused->run * fused->period : part->outputs;
}

const struct tensor *loader_part_tensor(struct loader *loader, const struct linear_part *part,
                                        const char *name)
{
    char *path = memory_format("%s.%s", part->module, name);
    const struct tensor *whole = loader->failed ? NULL : loader_tensor(loader, path);
    free(path);
    if (whole == NULL || part->fused.period == 0) {
        return whole;
    }

    struct tensor *selection = loader_keep(loader, sizeof *selection);
    *selection = tensor_select(whole, part->fused);
    return selection;
}

/* The part's weights if there are inputs, and otherwise its bias. NULL unless they are sound. */
static const struct tensor *check_part(struct loader *loader, const struct linear_part *part,
                                       size_t inputs)
{
    size_t shape[] = {linear_part_module_outputs(part), inputs};
    const char *name = inputs > 0 ? "weight" : "bias";

    char *path = memory_format("%s.%s", part->module, name);
    bool is_sound = loader_checked_tensor(loader, path, shape, inputs > 0 ? 2 : 1) != NULL;
    free(path);
    return is_sound ? loader_part_tensor(loader, part, name) : NULL;
}

static const float *load_biases(struct loader *loader, const struct linear_part *parts,
                                size_t count, size_t outputs)
{
    float *values = memory_allocate(outputs, sizeof *values);
    float *next = values;
    for (size_t i = 0; i < count; i++) {
        const struct tensor *bias = check_part(loader, &parts[i], 0);
        if (loader_is_loading(loader)) {
            loader->failed = !tensor_read_floats(bias, 0, parts[i].outputs, next, loader->error);
            next += parts[i].outputs;
        }
    }

    const float *vector = loader_constants(loader, values, outputs);
    free(values);
    return vector;
}

struct linear loader_linear(struct loader *loader, const struct linear_part *parts, size_t count,
                            struct linear_inputs inputs, bool has_bias)
{
    struct matrix_source source = {
        .layout = MATRIX_BY_OUTPUT, .inputs = inputs.count, .input_gains = inputs.gains};
    for (size_t i = 0; i < count; i++) {
        add_tensor(&source, check_part(loader, &parts[i], inputs.count), parts[i].outputs);
    }

    struct linear linear = {0};
    if (has_bias && !loader->failed) {
        linear.bias = load_biases(loader, parts, count, source.outputs);
    }
    linear.weights = load_matrix(loader, &source);
    return linear;
}

static struct activations allocate(struct loader *loader, size_t rows, size_t width)
{
    struct activations activations = {0};
    struct backend *backend = loader->backend;
    if (loader_is_loading(loader)) {
        loader->failed =
            !backend->operations->allocate(backend, rows, width, &activations, loader->error);
    }
    return activations;
}

struct activations loader_rows(struct loader *loader, size_t width)
{
    return loader_rows_each(loader, 1, width);
}

struct activations loader_rows_each(struct loader *loader, size_t count, size_t width)
{
    loader->bytes_per_row += count * width * sizeof(float);
    return allocate(loader, count * loader->max_rows, width);
}

struct activations loader_outputs(struct loader *loader, size_t width)
{
    loader->bytes_per_output += width * sizeof(float);
    return allocate(loader, loader->max_outputs, width);
}

void *loader_keep(struct loader *loader, size_t size)
{
    struct kept_memory *kept = loader->kept;
    kept->blocks = memory_grow(kept->blocks, &kept->capacity, kept->count + 1, sizeof(void *));
    kept->blocks[kept->count] = memory_allocate(1, size);
    return kept->blocks[kept->count++];
}

void kept_memory_free(struct kept_memory *kept)
{
    for (size_t i = 0; i < kept->count; i++) {
        free(kept->blocks[i]);
    }
    free(kept->blocks);
}
