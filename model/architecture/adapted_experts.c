/* Under transformers 4, PEFT gave each expert modules of its own. Now it has one pair of factors
 * for each stacked parameter. */
#include "model/architecture/adapted_experts.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/architecture/adapted.h"
#include "model/architecture/update_source.h"

enum projection {
    GATE,
    UP,
    DOWN,
    PROJECTION_COUNT,
};

/* One adapter's work on some experts. */
struct adapting {
    struct loader *loader;
    size_t adapter;
    const struct expert_source *source;
    size_t chosen_count;
    struct expert *experts;
};

static void set_update(struct loader *loader, size_t adapter, const struct low_rank *update,
                       struct linear *linear)
{
    if (update == NULL) {
        return;
    }

    /* They are constant only once loading is over. */
    struct adaptation *adaptations = (struct adaptation *)linear->adaptations;
    if (adaptations == NULL) {
        adaptations = loader_keep(loader, (loader->adapters.count + 1) * sizeof *adaptations);
    }
    adaptations[adapter + 1].update = update;
    linear->adaptations = adaptations;
}

static struct linear *map_of(struct expert *expert, enum projection projection)
{
    struct linear *maps[] = {[GATE] = &expert->gate, [UP] = &expert->up, [DOWN] = &expert->down};
    return maps[projection];
}

static struct module_request request_map(const struct expert_source *source,
                                         enum projection projection)
{
    size_t width = source->input.count;
    return (struct module_request){
        .inputs = projection == DOWN ? source->inner_width : width,
        .outputs = projection == DOWN ? width : source->inner_width,
        .stack_count = 1,
    };
}

/* For the experts from `first` on, as many as the request's stack has. */
static void load_updates(const struct adapting *work, const struct module_request *request,
                         struct row_selector rows, size_t first, enum projection projection)
{
    struct module_request map = request_map(work->source, projection);
    struct low_rank_source source = {
        .inputs = map.inputs, .outputs = map.outputs, .count = request->stack_count};
    struct found_module found = adapter_modules_find(work->loader, work->adapter, request);
    update_source_add(work->loader, &source, &found, rows, 0);

    const struct low_rank **updates =
        memory_allocate(source.count, sizeof(const struct low_rank *));
    update_source_load(work->loader, &source, work->chosen_count, updates);
    for (size_t i = 0; i < source.count; i++) {
        set_update(work->loader, work->adapter, updates[i],
                   map_of(&work->experts[first + i], projection));
    }
    free(updates);
}

static void adapt_single(const struct adapting *work, size_t id, enum projection projection)
{
    const struct expert_source *source = work->source;
    const char *maps[] = {
        [GATE] = source->names->gate, [UP] = source->names->up, [DOWN] = source->names->down};
    char *name = source->only_module != NULL
                     ? memory_format("%s.%s", source->only_module, maps[projection])
                     : memory_format("experts.%zu.%s", id, maps[projection]);

    struct module_request request = request_map(source, projection);
    request.name = name;
    load_updates(work, &request, (struct row_selector){0}, id, projection);
    free(name);
}

/* To free(). PEFT wraps a module once for each of its parameters that it adapts, the down last. */
static char *find_wrapper(const struct adapting *work, const char *parameter)
{
    const char *down = work->source->names->down;
    int length = (int)(strrchr(parameter, '.') - parameter);
    bool is_inner = parameter != down && strncmp(parameter, down, (size_t)length + 1) == 0 &&
                    adapter_modules_targets(work->loader, work->adapter, down);
    return memory_format("%.*s%s", length, parameter, is_inner ? ".base_layer" : "");
}

static void adapt_stack(const struct adapting *work, enum projection projection)
{
    const struct expert_names *names = work->source->names;
    struct module_request request = request_map(work->source, projection);
    request.parameter = projection == DOWN ? names->down : names->gate;
    request.stack_count = work->source->count;
    if (!adapter_modules_targets(work->loader, work->adapter, request.parameter)) {
        return;
    }

    struct row_selector rows = {0};
    if (projection != DOWN) {
        size_t run = names->layout == EXPERTS_INTERLEAVED ? 1 : request.outputs;
        rows = (struct row_selector){projection == UP ? run : 0, run, 2 * run};
        request.outputs *= 2;
    }

    char *name = find_wrapper(work, request.parameter);
    request.name = name;
    load_updates(work, &request, rows, 0, projection);
    free(name);
}

static void adapt_projection(const struct adapting *work, enum projection projection)
{
    const struct expert_source *source = work->source;
    if (source->names->layout != EXPERTS_SINGLE) {
        adapt_stack(work, projection);
    } else if (source->only_module != NULL ||
               work->loader->adapters.all[work->adapter]->has_single_experts) {
        for (size_t id = 0; id < source->count; id++) {
            adapt_single(work, id, projection);
        }
    }
}

void adapted_experts(struct loader *loader, const struct expert_source *source, size_t chosen_count,
                     struct expert *experts)
{
    for (size_t adapter = 0; !loader->failed && adapter < loader->adapters.count; adapter++) {
        struct adapting work = {loader, adapter, source, chosen_count, experts};
        for (enum projection projection = 0; projection < PROJECTION_COUNT; projection++) {
            adapt_projection(&work, projection);
        }
    }
}

void adapted_router(struct loader *loader, const struct expert_source *source, const char *module,
                    struct linear *router)
{
    struct linear_part part = {module, .outputs = source->count};
    const struct adaptation *found = adapted_parts(loader, &part, 1, source->input.count);
    for (size_t adapter = 0; found != NULL && adapter < loader->adapters.count; adapter++) {
        set_update(loader, adapter, found[adapter + 1].update, router);
    }
}
