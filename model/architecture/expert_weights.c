#include "model/architecture/expert_weights.h"

#include <stdlib.h>

#include "base/memory.h"

enum projection {
    GATE,
    UP,
    DOWN,
};

static const char *name_of(const struct expert_names *names, enum projection projection)
{
    if (projection == DOWN) {
        return names->down;
    }
    return projection == UP && names->layout == EXPERTS_SINGLE ? names->up : names->gate;
}

const struct expert_names *expert_weights_find(struct loader *loader,
                                               const struct expert_names *list, size_t layer)
{
    const struct expert_names *found = list;
    for (const struct expert_names *names = list; names->scope != NULL; names++) {
        loader_set_scope(loader, "layers.%zu.%s", layer, names->scope);
        char *name = names->layout == EXPERTS_SINGLE
                         ? memory_format("experts.0.%s.weight", names->down)
                         : memory_copy_string(names->down);
        found = loader_tensor(loader, name) != NULL ? names : found;
        free(name);
    }

    loader_set_scope(loader, "layers.%zu.%s", layer, found->scope);
    return found;
}

static const struct tensor *find_single(struct loader *loader, const struct expert_source *experts,
                                        size_t id, const char *name,
                                        const struct matrix_source *matrix)
{
    char *full_name = experts->only_module != NULL
                          ? memory_format("%s.%s.weight", experts->only_module, name)
                          : memory_format("experts.%zu.%s.weight", id, name);
    size_t shape[] = {matrix->outputs, matrix->inputs};
    const struct tensor *tensor =
        loader_checked_tensor(loader, full_name, shape, ARRAY_LENGTH(shape));
    free(full_name);
    return tensor;
}

/* The tensor that holds a projection of all the experts. A gate and an up may share it, and the
 * projection then has this place among so many. */
struct stack {
    const char *name;
    struct row_selector share;
};

static struct stack find_stack(const struct loader *loader, const struct expert_names *names,
                               enum projection projection)
{
    static const char *const apart[] = {[GATE] = "experts.gate_proj", [UP] = "experts.up_proj"};
    static const struct row_selector whole = {.run = 1, .period = 1};

    if (projection == DOWN) {
        return (struct stack){names->down, whole};
    }
    if (loader_tensor(loader, apart[projection]) != NULL) {
        return (struct stack){apart[projection], whole};
    }
    return (struct stack){names->gate, {.first = projection == UP ? 1 : 0, .run = 1, .period = 2}};
}

static const struct tensor *find_stacked(struct loader *loader, const struct expert_source *experts,
                                         size_t id, enum projection projection,
                                         struct matrix_source *matrix, struct tensor *part)
{
    struct stack found = find_stack(loader, experts->names, projection);
    const char *name = found.name;
    struct row_selector share = found.share;
    size_t outputs = share.period * matrix->outputs;

    /* Interleaved experts are stored by input, unless they are quantised or in GGUF. */
    bool is_interleaved = experts->names->layout == EXPERTS_INTERLEAVED;
    const struct tensor *stack = loader_tensor(loader, name);
    bool by_input = is_interleaved && stack != NULL && stack->type != TENSOR_QUANTISED &&
                    !loader->checkpoint->conventions.stores_by_output;

    size_t shape[] = {experts->count, by_input ? matrix->inputs : outputs,
                      by_input ? outputs : matrix->inputs};
    if (loader_checked_tensor(loader, name, shape, ARRAY_LENGTH(shape)) == NULL) {
        return NULL;
    }

    *part = tensor_slice(stack, id);
    if (by_input) {
        matrix->layout = MATRIX_BY_INPUT;
        matrix->first_output = share.first;
        matrix->output_step = share.period;
    } else {
        size_t run = is_interleaved && share.period > 1 ? 1 : matrix->outputs;
        *part =
            tensor_select(part, (struct row_selector){share.first * run, run, share.period * run});
    }
    return part;
}

/* The matrix may read `part`. False if it is not sound, or the weights are not there yet. */
static bool find_matrix(struct loader *loader, const struct expert_source *experts, size_t id,
                        enum projection projection, struct matrix_source *matrix,
                        struct tensor *part)
{
    bool is_down = projection == DOWN;
    *matrix = (struct matrix_source){
        .part_count = 1,
        .layout = MATRIX_BY_OUTPUT,
        .inputs = is_down ? experts->inner_width : experts->input.count,
        .outputs = is_down ? experts->input.count : experts->inner_width,
        .input_gains = is_down ? NULL : experts->input.gains,
    };

    const struct tensor *tensor =
        experts->names->layout == EXPERTS_SINGLE
            ? find_single(loader, experts, id, name_of(experts->names, projection), matrix)
            : find_stacked(loader, experts, id, projection, matrix, part);
    if (tensor != NULL) {
        matrix->parts[0] = tensor;
        matrix->type = tensor_float_type(tensor);
    }
    return tensor != NULL;
}

static const float *load_bias(struct loader *loader, const struct expert_source *experts, size_t id,
                              enum projection projection, const struct matrix_source *matrix)
{
    if (experts->names->layout != EXPERTS_INTERLEAVED) {
        return NULL;
    }

    struct stack found = find_stack(loader, experts->names, projection);
    char *name = memory_format("%s_bias", found.name);
    struct row_selector share = found.share;
    size_t shape[] = {experts->count, matrix->outputs * share.period};
    const struct tensor *tensor = loader_checked_tensor(loader, name, shape, ARRAY_LENGTH(shape));
    free(name);

    float *values = memory_allocate(shape[1], sizeof *values);
    if (loader_is_loading(loader)) {
        loader->failed =
            !tensor_read_floats(tensor, id * shape[1], shape[1], values, loader->error);
    }
    for (size_t i = 0; i < matrix->outputs; i++) {
        values[i] = values[share.first + i * share.period];
    }

    const float *bias = loader_constants(loader, values, matrix->outputs);
    free(values);
    return bias;
}

/* In one call, since they all multiply the same rows. */
static void load_gates_and_ups(struct loader *loader, const struct expert_source *source,
                               struct expert *experts)
{
    size_t count = 2 * source->count;
    struct matrix_source *sources = memory_allocate(count, sizeof *sources);
    struct tensor *parts = memory_allocate(count, sizeof *parts);
    const struct matrix **matrices = memory_allocate(count, sizeof(const struct matrix *));

    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = find_matrix(loader, source, i / 2, i % 2 == 0 ? GATE : UP, &sources[i], &parts[i]);
    }
    if (ok) {
        loader_matrices(loader, sources, count, matrices);
    }

    for (size_t id = 0; ok && id < source->count; id++) {
        experts[id].gate.weights = matrices[2 * id];
        experts[id].up.weights = matrices[2 * id + 1];
        experts[id].gate.bias = load_bias(loader, source, id, GATE, &sources[2 * id]);
        experts[id].up.bias = load_bias(loader, source, id, UP, &sources[2 * id + 1]);
    }
    free(matrices);
    free(parts);
    free(sources);
}

struct expert *expert_weights_load(struct loader *loader, const struct expert_source *source)
{
    struct expert *experts = loader_keep(loader, source->count * sizeof *experts);
    load_gates_and_ups(loader, source, experts);

    for (size_t id = 0; id < source->count; id++) {
        struct matrix_source matrix;
        struct tensor part;
        if (find_matrix(loader, source, id, DOWN, &matrix, &part)) {
            loader_matrices(loader, &matrix, 1, &experts[id].down.weights);
            experts[id].down.bias = load_bias(loader, source, id, DOWN, &matrix);
        }
    }
    return experts;
}

struct linear expert_weights_load_router(struct loader *loader, const struct expert_source *source,
                                         const char *module)
{
    char *weight_name = memory_format("%s.weight", module);
    char *bias_name = memory_format("%s.bias", module);
    size_t shape[] = {source->count, source->input.count};
    const struct tensor *tensor =
        loader_checked_tensor(loader, weight_name, shape, ARRAY_LENGTH(shape));

    struct linear router = {0};
    if (tensor != NULL) {
        struct matrix_source matrix = {
            .parts = {tensor},
            .part_count = 1,
            .layout = MATRIX_BY_OUTPUT,
            .type = tensor_float_type(tensor),
            .inputs = source->input.count,
            .outputs = source->count,
            .is_exact = true,
        };
        loader_matrices(loader, &matrix, 1, &router.weights);
    }
    if (source->names->layout == EXPERTS_INTERLEAVED) {
        router.bias = loader_vector(loader, bias_name, source->count);
    }
    free(bias_name);
    free(weight_name);
    return router;
}
