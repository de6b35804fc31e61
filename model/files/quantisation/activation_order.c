#include "model/files/quantisation/activation_order.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    UNSET = -1 /* what compressed-tensors starts the tensor with */
};

static bool is_in_order(const int32_t *groups, const struct coding *coding)
{
    bool is_unset = true;
    bool is_sorted = true;
    for (size_t column = 0; column < coding->columns; column++) {
        is_unset &= groups[column] == UNSET;
        is_sorted &= (size_t)groups[column] == column / coding->block_elements;
    }
    return is_unset || is_sorted;
}

/* False if a group does not exist, or has more columns than its size. */
static bool sort_columns(const int32_t *groups, const struct coding *coding, uint32_t *order)
{
    size_t size = coding->block_elements;
    size_t group_count = size_divide_up(coding->columns, size);
    size_t *filled = memory_allocate(group_count, sizeof *filled);

    bool ok = true;
    for (size_t column = 0; ok && column < coding->columns; column++) {
        size_t group = (size_t)groups[column];
        ok = group < group_count && filled[group] < size_min(size, coding->columns - group * size);
        if (ok) {
            order[group * size + filled[group]++] = (uint32_t)column;
        }
    }
    free(filled);
    return ok;
}

bool activation_order_apply(const struct tensor *groups, struct tensor *weights,
                            struct error *error)
{
    const struct coding *coding = &weights->coding;
    if (strcmp(groups->type_name, "I32") != 0 || groups->element_count != coding->columns) {
        return error_set(error, ERROR_BAD_INPUT, "tensor \"%s\" must be %zu numbers in I32",
                         groups->name, coding->columns);
    }

    int32_t *numbers = memory_allocate(coding->columns, sizeof *numbers);
    bool ok = tensor_read(groups, 0, coding->columns, numbers, error);
    if (ok && !is_in_order(numbers, coding)) {
        uint32_t *order = memory_allocate(coding->columns, sizeof *order);
        weights->blocks.column_order = order;
        ok = sort_columns(numbers, coding, order) ||
             error_set(error, ERROR_BAD_INPUT,
                       "tensor \"%s\" does not divide the columns into groups of %zu", groups->name,
                       coding->block_elements);
    }
    free(numbers);
    return ok;
}
