/* Undoing how the converter reorders, joins and reshapes tensors, without copying them. */
#pragma once

#include "model/files/tensor.h"

enum tensor_view {
    VIEW_WHOLE,
    VIEW_ONE_ROW, /* a matrix of one row, which may be stored as a vector */
    VIEW_TAPS,    /* [channels, taps] as [channels, 1, taps] */

    VIEW_ROTATED, /* queries or keys */

    /* Of queries, keys and values in one tensor. The last has one head's three, then the next's. */
    VIEW_QUERIES,
    VIEW_KEYS,
    VIEW_VALUES,
    VIEW_BY_HEAD,

    /* Of linear attention: q, k and v before z; b before a; and b before a for each key head. */
    VIEW_BEFORE_GATES,
    VIEW_GATES,
    VIEW_FIRST_HALF,
    VIEW_SECOND_HALF,
    VIEW_FIRST_OF_GROUPS,
    VIEW_SECOND_OF_GROUPS,
};

/* The sizes of one layer. */
struct view_sizes {
    size_t head_size;
    size_t key_width; /* of all the key heads */
    bool interleaves_pairs;

    size_t gate_width; /* of linear attention, as is the next */
    size_t group_count;
};

/* `out` may then point to `*order`, which is NULL or to free(). It fails if the sizes do not fit.
 */
bool gguf_view(const struct tensor *stored, enum tensor_view view, const struct view_sizes *sizes,
               struct tensor *out, uint32_t **order, struct error *error);
