#include "model/architecture/unread_weights.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/files/content_hash.h"

enum {
    CHUNK_FLOATS = 1 << 16
};

static const char *const leftovers[] = {
    /* Constants that older versions of transformers saved. */
    "*.attn.bias",
    "*.attn.masked_bias",
    "*.attention.bias",
    "*.attention.masked_bias",
    "*rotary_emb.inv_freq",
    "*rotary_emb.cos_cached",
    "*rotary_emb.sin_cached",
    "*position_ids",

    /* Heads that training adds beside the one for tokens. */
    "v_head.*",
    "multiple_choice_head.*",
    "mtp.*",
};

/* The parts of a wrapper that turn images and sound into embeddings. */
static const char *const other_inputs[] = {
    "*vision_tower.*",    "*audio_tower.*",  "*multi_modal_projector.*",
    "*vision_embedder.*", "*embed_vision.*", "*embed_audio.*",
    "*.visual.*",         "visual.*",
};

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], name, 0) == 0) {
            return true;
        }
    }
    return false;
}

bool unread_weights_is_not_for_text(const char *name)
{
    return matches_any(other_inputs, ARRAY_LENGTH(other_inputs), name);
}

static bool is_leftover(const char *name)
{
    return matches_any(leftovers, ARRAY_LENGTH(leftovers), name) ||
           unread_weights_is_not_for_text(name);
}

/* Only a prediction layer has this, which joins an embedding to a hidden state. */
static const char prediction_mark[] = "eh_proj.weight";

bool unread_weights_is_prediction_layer(const struct loader *loader)
{
    return loader_tensor(loader, prediction_mark) != NULL;
}

static bool is_in_prediction_layer(const struct checkpoint *checkpoint, const char *name)
{
    static const char layers[] = "layers.";
    const char *found = strstr(name, layers);
    const char *end = found != NULL ? strchr(found + strlen(layers), '.') : NULL;
    if (end == NULL) {
        return false;
    }

    char *mark = memory_format("%.*s.%s", (int)(end - name), name, prediction_mark);
    bool is_marked = checkpoint_tensor(checkpoint, mark) != NULL;
    free(mark);
    return is_marked;
}

static bool compare_floats(const struct tensor *a, const struct tensor *b, bool *are_equal,
                           struct error *error)
{
    float *of_a = memory_allocate(CHUNK_FLOATS, sizeof *of_a);
    float *of_b = memory_allocate(CHUNK_FLOATS, sizeof *of_b);

    bool ok = true;
    *are_equal = true;
    for (size_t first = 0; *are_equal && first < a->element_count; first += CHUNK_FLOATS) {
        size_t count = size_min(CHUNK_FLOATS, a->element_count - first);
        ok = tensor_read_floats(a, first, count, of_a, error) &&
             tensor_read_floats(b, first, count, of_b, error);
        *are_equal = ok && memcmp(of_a, of_b, count * sizeof *of_a) == 0;
    }

    free(of_a);
    free(of_b);
    return ok;
}

/* Hashes are remembered, so that only the first job on a model reads the tensors. */
static bool compare_hashes(const struct tensor *a, const struct tensor *b, bool *are_equal,
                           struct error *error)
{
    struct hash of_a;
    struct hash of_b;
    bool ok = content_hash_of_tensor(a, &of_a, error) && content_hash_of_tensor(b, &of_b, error);
    *are_equal = ok && hash_equal(of_a, of_b);
    return ok;
}

/* Libraries disagree on which of the two counts when they differ. */
static void check_tied_head(struct loader *loader, const struct tensor *head)
{
    const struct tensor *table = loader->tied_table;
    bool are_equal = false;
    if (head->element_count == table->element_count) {
        loader->failed = head->type == table->type && head->type != TENSOR_QUANTISED
                             ? !compare_hashes(table, head, &are_equal, loader->error)
                             : !compare_floats(table, head, &are_equal, loader->error);
    }

    if (!are_equal) {
        loader_fail(loader,
                    "\"%s\" differs from \"%s\", to which config.json ties it; to use it, set "
                    "\"tie_word_embeddings\" to false there",
                    head->name, table->name);
    }
}

void unread_weights_refuse(struct loader *loader)
{
    const struct checkpoint *checkpoint = loader->checkpoint;
    const struct tensor *tied_head =
        loader->tied_table != NULL ? checkpoint_tensor(checkpoint, "lm_head.weight") : NULL;

    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < checkpoint->tensors.count; i++) {
        const struct tensor *tensor = checkpoint->tensors.items[i];
        bool is_read = json_object_get(loader->read_names, tensor->name) != NULL;
        if (!is_read && tensor != tied_head && !is_leftover(tensor->name) &&
            !is_in_prediction_layer(checkpoint, tensor->name)) {
            first = first != NULL ? first : tensor->name;
            count++;
        }
    }

    if (count > 0) {
        loader_fail(loader,
                    "the model that config.json describes never reads the tensor \"%s\" (%zu "
                    "unread in all); correct config.json, or save the weights without them",
                    first, count);
    }
    if (tied_head != NULL && !loader->failed) {
        check_tied_head(loader, tied_head);
    }
}
