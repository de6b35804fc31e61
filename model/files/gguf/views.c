#include "model/files/gguf/views.h"

#include "base/bounds.h"
#include "base/memory.h"

enum {
    MAX_ROWS = 1 << 24
};

/* Stored rows from `first` on, read as blocks of [outer, inner, run] rows with the first two axes
 * exchanged. Of the rows in that order, the view has `count`, after `skipped`. */
struct row_plan {
    size_t first;
    size_t outer;
    size_t inner;
    size_t run;
    size_t skipped;
    size_t count;
};

static struct row_plan plan_range(size_t first, size_t count)
{
    return (struct row_plan){first, .outer = 1, .inner = 1, .run = 1, .count = count};
}

/* RoPE turns two neighbours together in llama.cpp, and the halves of a head in transformers. */
static struct row_plan plan_rotated(size_t first, size_t count, const struct view_sizes *sizes)
{
    struct row_plan plan = plan_range(first, count);
    if (sizes->interleaves_pairs) {
        plan.outer = sizes->head_size / 2;
        plan.inner = 2;
    }
    return plan;
}

static struct row_plan plan_rows(enum tensor_view view, size_t rows, const struct view_sizes *sizes)
{
    size_t keys = sizes->key_width;
    size_t queries = rows - size_min(2 * keys, rows);
    size_t ungated = rows - size_min(sizes->gate_width, rows);
    size_t groups = size_max(sizes->group_count, 1);
    size_t head_size = size_max(sizes->head_size, 1);
    size_t half = rows / 2;

    switch (view) {
    case VIEW_QUERIES:
        return plan_rotated(0, queries, sizes);
    case VIEW_KEYS:
        return plan_rotated(queries, keys, sizes);
    case VIEW_VALUES:
        return plan_range(queries + keys, keys);
    case VIEW_BY_HEAD:
        return (struct row_plan){0, 3, rows / 3 / head_size, head_size, 0, rows};
    case VIEW_BEFORE_GATES:
        return plan_range(0, ungated);
    case VIEW_GATES:
        return plan_range(ungated, sizes->gate_width);
    case VIEW_FIRST_HALF:
        return plan_range(0, half);
    case VIEW_SECOND_HALF:
        return plan_range(half, rows - half);
    case VIEW_FIRST_OF_GROUPS:
        return (struct row_plan){0, groups, 2, half / groups, 0, half};
    case VIEW_SECOND_OF_GROUPS:
        return (struct row_plan){0, groups, 2, half / groups, half, rows - half};
    default:
        return plan_rotated(0, rows, sizes);
    }
}

static bool fits(const struct row_plan *plan, size_t rows)
{
    size_t block = plan->outer * plan->inner * plan->run;
    return rows <= MAX_ROWS && plan->count > 0 && block > 0 &&
           plan->first + size_round_up(plan->skipped + plan->count, block) <= rows;
}

static size_t stored_row(const struct row_plan *plan, size_t index)
{
    size_t run = (plan->skipped + index) / plan->run;
    size_t block = run / (plan->outer * plan->inner);
    size_t inner = run / plan->outer % plan->inner;
    size_t outer = run % plan->outer;

    size_t stored_run = (block * plan->outer + outer) * plan->inner + inner;
    return plan->first + stored_run * plan->run + (plan->skipped + index) % plan->run;
}

/* Gives a tensor an axis of size 1, before its last. */
static void add_axis(struct tensor *tensor)
{
    tensor->shape[tensor->rank] = tensor->shape[tensor->rank - 1];
    tensor->shape[tensor->rank - 1] = 1;
    tensor->rank++;
}

bool gguf_view(const struct tensor *stored, enum tensor_view view, const struct view_sizes *sizes,
               struct tensor *out, uint32_t **order, struct error *error)
{
    *out = *stored;
    *order = NULL;
    if ((view == VIEW_ONE_ROW && out->rank == 1) || (view == VIEW_TAPS && out->rank == 2)) {
        add_axis(out);
    }
    if (view < VIEW_ROTATED || (view == VIEW_ROTATED && !sizes->interleaves_pairs)) {
        return true;
    }

    size_t rows = stored->shape[0];
    struct row_plan plan = plan_rows(view, rows, sizes);
    if (!fits(&plan, rows)) {
        return error_set(
            error, ERROR_BAD_INPUT,
            "tensor %s has %zu rows, which do not fit the heads that the metadata gives",
            stored->name, rows);
    }

    *order = memory_allocate(plan.count, sizeof **order);
    for (size_t i = 0; i < plan.count; i++) {
        (*order)[i] = (uint32_t)stored_row(&plan, i);
    }
    *out = tensor_reorder(stored, *order);
    out->shape[0] = plan.count;
    out->element_count = stored->element_count / rows * plan.count;
    return true;
}
