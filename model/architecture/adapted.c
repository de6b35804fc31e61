#include "model/architecture/adapted.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/architecture/adapter_modules.h"
#include "model/architecture/update_source.h"
#include "model/files/content_hash.h"

static struct adaptation *begin_adaptations(struct loader *loader)
{
    return loader_keep(loader, (loader->adapters.count + 1) * sizeof(struct adaptation));
}

static const struct adaptation *end_adaptations(const struct loader *loader,
                                                const struct adaptation *adaptations)
{
    for (size_t id = 1; id <= loader->adapters.count; id++) {
        if (adaptations[id].weights != NULL || adaptations[id].update != NULL) {
            return adaptations;
        }
    }
    return NULL;
}

/* A factor with its heads in the checkpoint's order. */
static const struct tensor *tile_heads(struct loader *loader, const struct tensor *factor,
                                       struct tiled_heads heads)
{
    /* The factor is taken as lines of entries: each head of a row of A, or each row of B. */
    size_t head_entries = heads.are_inputs ? 1 : heads.size;
    size_t line_entries = heads.are_inputs ? heads.count : factor->shape[0];
    size_t line_count = heads.are_inputs ? factor->shape[0] : 1;
    size_t first = line_entries - heads.count * head_entries;
    size_t group_size = heads.count / heads.group_count;

    uint32_t *order = loader_keep(loader, line_count * line_entries * sizeof *order);
    for (size_t i = 0; i < line_count * line_entries; i++) {
        size_t entry = i % line_entries;
        size_t head = entry < first ? 0 : (entry - first) / head_entries;
        size_t source = head % heads.group_count * group_size + head / heads.group_count;
        order[i] = (uint32_t)(i + source * head_entries - head * head_entries);
    }

    struct tensor entries = *factor;
    entries.shape[0] = line_count * line_entries;
    struct tensor *tiled = loader_keep(loader, sizeof *tiled);
    *tiled = tensor_reorder(&entries, order);
    tiled->shape[0] = factor->shape[0];
    return tiled;
}

/* NULL if the source has no parts. */
static const struct low_rank *load_update(struct loader *loader, struct low_rank_source *source)
{
    const struct low_rank *update = NULL;
    source->count = 1;
    update_source_load(loader, source, 1, &update);
    return update;
}

const struct adaptation *adapted_parts(struct loader *loader, const struct linear_part *parts,
                                       size_t count, size_t inputs)
{
    struct adaptation *adaptations = begin_adaptations(loader);
    for (size_t adapter = 0; adapter < loader->adapters.count; adapter++) {
        struct low_rank_source source = {.inputs = inputs};
        for (size_t i = 0; i < count; i++) {
            struct module_request request = {
                .name = parts[i].module,
                .inputs = inputs,
                .outputs = linear_part_module_outputs(&parts[i]),
            };
            struct found_module found = adapter_modules_find(loader, adapter, &request);
            struct tiled_heads tiled = parts[i].tiled;
            const struct tensor **factor =
                tiled.are_inputs ? &found.tensors.down : &found.tensors.up;
            if (tiled.group_count > 0 && *factor != NULL) {
                *factor = tile_heads(loader, *factor, tiled);
            }

            update_source_add(loader, &source, &found, parts[i].fused, source.outputs);
            source.outputs += parts[i].outputs;
        }
        adaptations[adapter + 1].update = load_update(loader, &source);
    }
    return end_adaptations(loader, adaptations);
}

struct linear adapted_linear(struct loader *loader, const struct linear_part *parts, size_t count,
                             struct linear_inputs inputs, bool has_bias)
{
    struct linear linear = loader_linear(loader, parts, count, inputs, has_bias);
    linear.adaptations = adapted_parts(loader, parts, count, inputs.count);
    return linear;
}

/* Hashes are remembered, so that only the first job reads the tensors for this. */
static bool are_equal(struct loader *loader, const struct tensor *saved, const struct tensor *other)
{
    if (loader->failed || saved == NULL || other == NULL || saved->type != other->type ||
        saved->element_count != other->element_count) {
        return false;
    }

    struct hash of_saved;
    struct hash of_other;
    loader->failed = !content_hash_of_tensor(saved, &of_saved, loader->error) ||
                     !content_hash_of_tensor(other, &of_other, loader->error);
    return !loader->failed && hash_equal(of_saved, of_other);
}

/* NULL if none were saved, or if they are the same as those that the model has in `module`: PEFT
 * saves an embedding whenever it has factors. */
static const struct matrix *load_saved(struct loader *loader, const struct tensor *saved,
                                       const char *module, const float *gains)
{
    char *name = memory_format("%s.weight", module);
    bool is_needed = saved != NULL && !are_equal(loader, saved, loader_tensor(loader, name));
    free(name);
    return is_needed ? loader_tensor_matrix(loader, saved, gains) : NULL;
}

static const struct low_rank *load_whole_update(struct loader *loader,
                                                const struct module_request *request,
                                                const struct found_module *found)
{
    struct low_rank_source source = {.inputs = request->inputs, .outputs = request->outputs};
    update_source_add(loader, &source, found, (struct row_selector){0}, 0);
    return load_update(loader, &source);
}

static struct module_request request_table(const char *module, size_t entries, size_t width)
{
    return (struct module_request){module, .inputs = entries, .outputs = width,
                                   .is_embedding = true, .may_be_saved = true};
}

const struct adaptation *adapted_table(struct loader *loader, const char *module, size_t entries,
                                       size_t width)
{
    struct module_request request = request_table(module, entries, width);
    struct adaptation *adaptations = begin_adaptations(loader);
    for (size_t adapter = 0; adapter < loader->adapters.count; adapter++) {
        struct found_module found = adapter_modules_find(loader, adapter, &request);
        adaptations[adapter + 1].weights = load_saved(loader, found.tensors.weights, module, NULL);
        adaptations[adapter + 1].update = load_whole_update(loader, &request, &found);
    }
    return end_adaptations(loader, adaptations);
}

/* PEFT writes saved weights into the model's own, and so into those that are tied to them, unless
 * the adapter has a copy of that module. */
static const struct tensor *find_saved(const struct model_ends *ends,
                                       const struct found_module *own,
                                       const struct found_module *other)
{
    bool takes_other = own->tensors.weights == NULL && ends->is_tied && !other->is_untied;
    return takes_other ? other->tensors.weights : own->tensors.weights;
}

static void load_saved_ends(struct loader *loader, const struct model_ends *ends,
                            const struct tensor *table, const struct tensor *head,
                            struct adaptation *of_table, struct adaptation *of_head)
{
    const float *gains = ends->inputs.gains;
    of_table->weights = load_saved(loader, table, ends->embedding, ends->is_tied ? gains : NULL);
    if (ends->is_tied && are_equal(loader, head, table)) {
        of_head->weights = of_table->weights;
    } else {
        of_head->weights =
            load_saved(loader, head, ends->is_tied ? ends->embedding : ends->head, gains);
    }
}

static struct module_request request_head(size_t width, size_t entries)
{
    return (struct module_request){
        .name = "lm_head",
        .other_name = "embed_out", /* in GPT-NeoX */
        .inputs = width,
        .outputs = entries,
        .may_be_saved = true,
    };
}

static void adapt_ends(struct loader *loader, const struct model_ends *ends, size_t adapter,
                       struct adaptation *of_table, struct adaptation *of_head)
{
    /* An adapter that was trained with more tokens, or fewer, has saved its embedding and head. */
    size_t entries = adapter_modules_saved_entries(loader, adapter, ends->embedding);
    size_t size = entries > 0 ? entries : ends->vocabulary_size;

    struct module_request table_request = request_table(ends->embedding, size, ends->inputs.count);
    struct module_request head_request = request_head(ends->inputs.count, size);
    struct found_module table = adapter_modules_find(loader, adapter, &table_request);
    struct found_module head = adapter_modules_find(loader, adapter, &head_request);

    const struct tensor *saved_head = find_saved(ends, &head, &table);
    if (size != ends->vocabulary_size && saved_head == NULL) {
        adapter_modules_refuse(loader, adapter,
                               "it has an embedding of another size than the model's, but no head");
    }
    if (size > ends->vocabulary_size && ends->has_other_tables) {
        adapter_modules_refuse(
            loader, adapter, "added tokens are not supported in a model with per-layer embeddings");
    }

    load_saved_ends(loader, ends, find_saved(ends, &table, &head), saved_head, of_table, of_head);
    of_table->update = load_whole_update(loader, &table_request, &table);
    of_head->update = load_whole_update(loader, &head_request, &head);
    loader->vocabulary_sizes[adapter + 1] = loader->failed ? 0 : (uint32_t)size;
}

size_t adapted_ends(struct loader *loader, const struct model_ends *ends, struct embedding *tokens,
                    struct linear *head)
{
    struct adaptation *of_table = begin_adaptations(loader);
    struct adaptation *of_head = begin_adaptations(loader);
    size_t largest = ends->vocabulary_size;
    loader->vocabulary_sizes[NO_ADAPTER] = (uint32_t)largest;

    for (size_t id = 1; id <= loader->adapters.count; id++) {
        adapt_ends(loader, ends, id - 1, &of_table[id], &of_head[id]);
        largest = size_max(largest, loader->vocabulary_sizes[id]);
    }
    tokens->adaptations = end_adaptations(loader, of_table);
    head->adaptations = end_adaptations(loader, of_head);
    return largest;
}
