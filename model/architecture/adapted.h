/* Linear maps and embeddings, together with what each of the loader's adapters does to them.
 * An adapter that has tensors for a module that is loaded in another way is refused. */
#pragma once

#include "model/architecture/loader.h"

/* As `loader_linear`. */
struct linear adapted_linear(struct loader *loader, const struct linear_part *parts, size_t count,
                             struct linear_inputs inputs, bool has_bias);

/* The rest is for what has been loaded already. The result is NULL if no adapter changes it. */

/* For the parts of a linear map. */
const struct adaptation *adapted_parts(struct loader *loader, const struct linear_part *parts,
                                       size_t count, size_t inputs);

/* For an embedding of the scope to which nothing is tied. */
const struct adaptation *adapted_table(struct loader *loader, const char *module, size_t entries,
                                       size_t width);

/* The embedding of tokens and the head, by their modules in the scope. */
struct model_ends {
    const char *embedding;
    const char *head;
    size_t vocabulary_size;
    struct linear_inputs inputs; /* of the head */
    bool is_tied;
    bool has_other_tables; /* with an entry for each token, which no adapter can extend */
};

/* Sets the loader's `vocabulary_sizes`, and returns the largest. */
size_t adapted_ends(struct loader *loader, const struct model_ends *ends, struct embedding *tokens,
                    struct linear *head);
