#include "model/architecture/loader.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

    loader->error->code = ERROR_BAD_INPUT;
    loader->failed = true;
}

static const json_t *config_value(const struct loader *loader, const char *key)
{
    const json_t *value = json_object_get(loader->checkpoint->config, key);
    return loader->failed || json_is_null(value) ? NULL : value;
}

size_t loader_size(struct loader *loader, const char *key, size_t fallback, size_t limit)
{
    const json_t *value = config_value(loader, key);
    if (value == NULL) {
        return fallback;
    }

    json_int_t size = json_integer_value(value);
    if (size < 1 || (size_t)size > limit) {
        loader_fail(loader, "config.json: \"%s\" must be a whole number from 1 to %zu", key, limit);
        return fallback;
    }
    return (size_t)size;
}

double loader_number(struct loader *loader, const char *key, double fallback)
{
    const json_t *value = config_value(loader, key);
    if (value != NULL && !json_is_number(value)) {
        loader_fail(loader, "config.json: \"%s\" must be a number", key);
    }
    return json_is_number(value) ? json_number_value(value) : fallback;
}

bool loader_flag(struct loader *loader, const char *key, bool fallback)
{
    const json_t *value = config_value(loader, key);
    if (value != NULL && !json_is_boolean(value)) {
        loader_fail(loader, "config.json: \"%s\" must be true or false", key);
    }
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

const char *loader_text(struct loader *loader, const char *key, const char *fallback)
{
    const json_t *value = config_value(loader, key);
    if (value != NULL && !json_is_string(value)) {
        loader_fail(loader, "config.json: \"%s\" must be a string", key);
    }
    return json_is_string(value) ? json_string_value(value) : fallback;
}

void loader_set_scope(struct loader *loader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(loader->scope, sizeof loader->scope, format, arguments);
    va_end(arguments);
}

static const struct tensor *look_up(const struct loader *loader, const char *name)
{
    const char *prefix = loader->optional_prefix != NULL ? loader->optional_prefix : "";
    char *prefixed = memory_format("%s%s%s", prefix, loader->scope, name);
    const char *bare = prefixed + strlen(prefix);

    const struct tensor *tensor = checkpoint_tensor(loader->checkpoint, prefixed);
    if (tensor == NULL) {
        tensor = checkpoint_tensor(loader->checkpoint, bare);
    }

    free(prefixed);
    return tensor;
}

bool loader_has_tensor(const struct loader *loader, const char *name)
{
    return look_up(loader, name) != NULL;
}

static char *format_shape(const size_t *shape, size_t rank)
{
    struct buffer text = {0};
    for (size_t axis = 0; axis < rank; axis++) {
        buffer_append_format(&text, "%s%zu", axis > 0 ? ", " : "", shape[axis]);
    }
    return buffer_take(&text);
}

/* The tensor, if it is sound and there is a backend to load it into. */
static const struct tensor *tensor_to_load(struct loader *loader, const char *name,
                                           const size_t *shape, size_t rank)
{
    const struct tensor *tensor = loader->failed ? NULL : look_up(loader, name);
    if (tensor == NULL) {
        loader_fail(loader, "the weights have no tensor \"%s%s\"", loader->scope, name);
        return NULL;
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

    loader->weight_bytes += tensor->element_count * sizeof(float);
    return loader->failed || loader->backend == NULL ? NULL : tensor;
}

const struct matrix *loader_matrix(struct loader *loader, const char *name,
                                   enum matrix_layout layout, size_t inputs, size_t outputs)
{
    bool by_input = layout == MATRIX_BY_INPUT;
    size_t shape[] = {by_input ? inputs : outputs, by_input ? outputs : inputs};
    const struct tensor *tensor = tensor_to_load(loader, name, shape, ARRAY_LENGTH(shape));
    if (tensor == NULL) {
        return NULL;
    }

    struct backend *backend = loader->backend;
    struct matrix_source source = {tensor, layout, inputs, outputs};
    const struct matrix *matrix = backend->operations->load_matrix(backend, &source, loader->error);
    loader->failed = matrix == NULL;
    return matrix;
}

const float *loader_vector(struct loader *loader, const char *name, size_t size)
{
    const struct tensor *tensor = tensor_to_load(loader, name, &size, 1);
    if (tensor == NULL) {
        return NULL;
    }

    struct backend *backend = loader->backend;
    const float *vector = backend->operations->load_vector(backend, tensor, size, loader->error);
    loader->failed = vector == NULL;
    return vector;
}

static struct activations allocate(struct loader *loader, size_t rows, size_t width)
{
    struct activations activations = {0};
    struct backend *backend = loader->backend;
    if (!loader->failed && backend != NULL) {
        loader->failed =
            !backend->operations->allocate(backend, rows, width, &activations, loader->error);
    }
    return activations;
}

struct activations loader_rows(struct loader *loader, size_t width)
{
    return allocate(loader, loader->max_rows, width);
}

struct activations loader_outputs(struct loader *loader, size_t width)
{
    return allocate(loader, loader->max_outputs, width);
}
