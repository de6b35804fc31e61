#include "engine/layout.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

void layout_init(struct layout *layout, size_t max_rows, size_t max_outputs)
{
    *layout = (struct layout){
        .order = memory_allocate(max_rows, sizeof(struct lane_span *)),
        .rows = memory_allocate(max_rows, sizeof *layout->rows),
        .state_runs = memory_allocate(max_rows, sizeof *layout->state_runs),
        .outputs = memory_allocate(max_outputs, sizeof *layout->outputs),
        .scored = memory_allocate(max_outputs, sizeof *layout->scored),
        .named = memory_allocate(max_outputs, sizeof *layout->named),
    };
}

void layout_free(struct layout *layout)
{
    free(layout->blocks);
    free(layout->named);
    free(layout->scored);
    free(layout->outputs);
    free(layout->state_runs);
    free(layout->rows);
    free(layout->order);
}

static size_t table_size(const struct lane_span *span)
{
    return size_divide_up(span->end, KV_BLOCK_TOKENS);
}

/* The table that tells most about a lane's prefix: one without a window, if there is one. */
static const struct block_table *widest_table(const struct lane_span *span)
{
    const struct cached_lane *cached = span->cached;
    for (size_t group = 0; group < cached->group_count; group++) {
        if (block_pool_group(cached->tables[group].pool)->window == 0) {
            return &cached->tables[group];
        }
    }
    return &cached->tables[0];
}

static size_t count_equal_entries(const struct lane_span *a, const struct lane_span *b)
{
    const block_id *blocks = widest_table(a)->blocks;
    const block_id *others = widest_table(b)->blocks;
    size_t limit = size_min(table_size(a), table_size(b));

    size_t count = 0;
    while (count < limit && blocks[count] == others[count]) {
        count++;
    }
    return count;
}

/* Entries before a window are equal too, but are no blocks. */
static size_t count_common_blocks(const struct lane_span *a, const struct lane_span *b)
{
    size_t equal = count_equal_entries(a, b);
    return equal - size_min(equal, widest_table(a)->first);
}

/* By adapter, so that its weights are read once. Then lexicographic by block, so that spans with
 * the longest common prefixes become neighbours. */
static int compare_spans(const void *left, const void *right)
{
    const struct lane_span *a = *(struct lane_span *const *)left;
    const struct lane_span *b = *(struct lane_span *const *)right;
    if (a->cached->adapter != b->cached->adapter) {
        return a->cached->adapter < b->cached->adapter ? -1 : 1;
    }

    size_t equal = count_equal_entries(a, b);
    if (equal < table_size(a) && equal < table_size(b)) {
        return widest_table(a)->blocks[equal] < widest_table(b)->blocks[equal] ? -1 : 1;
    }
    return (a->end > b->end) - (a->end < b->end);
}

/* Its tables go at `table` in each group's part of the blocks. */
static void add_rows(struct layout *layout, const struct lane_span *span, size_t table)
{
    struct pass *pass = &layout->pass;
    for (size_t group = 0; group < pass->group_count; group++) {
        memcpy(layout->blocks + group * pass->block_count + table,
               span->cached->tables[group].blocks, table_size(span) * sizeof *layout->blocks);
    }

    for (size_t position = span->begin; position < span->end; position++) {
        token_id token = span->cached->lane.tokens.ids[position];
        layout->rows[pass->row_count++] = (struct pass_row){
            .token = placeholders_replace(&span->cached->placeholders, token),
            .position = (uint32_t)position,
            .table = (uint32_t)table,
            .is_long = span->cached->is_long,
            .adapter = span->cached->adapter,
        };
    }
}

/* For the span whose rows were added last. */
static void add_outputs(struct layout *layout, struct lane_span *span)
{
    struct pass *pass = &layout->pass;
    const struct lane *lane = &span->cached->lane;

    for (size_t position = span->begin; position < span->end; position++) {
        size_t from_end = span->end - position;
        if (from_end <= lane->wanted_logits) {
            token_id next = from_end > 1 ? lane->tokens.ids[position + 1] : lane->next_token;
            layout->named[pass->scored_count] = next;
            layout->scored[pass->scored_count++] = (uint32_t)pass->output_count;
        }
        layout->outputs[pass->output_count++] = (uint32_t)(pass->row_count - from_end);
    }

    span->first_logits_row = pass->scored_count - lane->wanted_logits;
    span->first_hidden_row = pass->output_count - lane->wanted_hidden;
}

void layout_fill(struct layout *layout, size_t slot, struct lane_span *spans, size_t count,
                 bool sorts)
{
    size_t block_count = 0;
    for (size_t i = 0; i < count; i++) {
        layout->order[i] = &spans[i];
        block_count += table_size(&spans[i]);
    }
    if (sorts) {
        qsort(layout->order, count, sizeof(struct lane_span *), compare_spans);
    }

    size_t group_count = spans[0].cached->group_count;
    layout->blocks = memory_grow(layout->blocks, &layout->block_capacity, group_count * block_count,
                                 sizeof *layout->blocks);
    layout->pass = (struct pass){
        .slot = slot,
        .rows = layout->rows,
        .blocks = layout->blocks,
        .group_count = group_count,
        .block_count = block_count,
        .outputs = layout->outputs,
        .scored = layout->scored,
        .named = layout->named,
    };
    layout->shared_reads = 0;

    size_t table = 0;
    for (size_t i = 0; i < count; i++) {
        struct lane_span *span = layout->order[i];
        span->first_row = layout->pass.row_count;
        add_rows(layout, span, table);
        table += table_size(span);
        if (span->is_wanted) {
            add_outputs(layout, span);
        }
        if (i > 0 && layout->order[i - 1]->cached != span->cached) {
            layout->shared_reads += count_common_blocks(layout->order[i - 1], span);
        }
    }
}

void layout_add_steps(struct layout *layout, const struct span_step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct lane_span *span = steps[i].span;
        layout->state_runs[i] = (struct state_run){
            .first_row = (uint32_t)(span->first_row + steps[i].begin - span->begin),
            .row_count = (uint32_t)(steps[i].step.end - steps[i].begin),
            .from = steps[i].step.from,
            .to = steps[i].step.to,
        };
    }
    layout->pass.state_runs = layout->state_runs;
    layout->pass.state_run_count = count;
}
