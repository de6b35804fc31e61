/* The engine sorts a pass's rows by their blocks, so only neighbours need to be compared. */
#include "model/backend/cpu/attention_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

size_t query_set_row_count(const struct query_set *set)
{
    return set->outputs_only ? set->pass->output_count : set->pass->row_count;
}

size_t query_set_pass_row(const struct query_set *set, size_t out_row)
{
    return set->outputs_only ? set->pass->outputs[out_row] : out_row;
}

struct position_range query_set_seen(const struct query_set *set, size_t out_row)
{
    uint32_t end = set->pass->rows[query_set_pass_row(set, out_row)].position + 1;
    bool is_cut = set->window > 0 && end > set->window;
    return (struct position_range){is_cut ? end - (uint32_t)set->window : 0, end};
}

/* The queries of a tile that belong to one row. */
struct tile_row {
    const block_id *table;
    struct position_range seen;
    size_t first_query; /* within the tile */
    size_t query_count;
};

/* Whether two rows are of one sequence, or have the same block where both first see one. */
static bool read_alike(const struct tile_row *a, const struct tile_row *b)
{
    size_t start = size_max(a->seen.start, b->seen.start);
    bool overlap = start < size_min(a->seen.end, b->seen.end);

    size_t first = start / KV_BLOCK_TOKENS;
    return a->table == b->table || (overlap && a->table[first] == b->table[first]);
}

/* Takes as many queries as the limits allow, from rows that read alike. Returns how many rows. */
static size_t choose_rows(const struct query_set *set, struct tile_limits limits,
                          struct planned_tile *tile, struct tile_row *rows)
{
    size_t end_query = query_set_row_count(set) * set->queries_per_row;
    size_t count = 0;

    for (size_t query = tile->first_query; query < end_query; count++) {
        size_t out_row = query / set->queries_per_row;
        struct tile_row row = {
            .table = pass_table(set->pass, set->group, query_set_pass_row(set, out_row)),
            .seen = query_set_seen(set, out_row),
            .first_query = tile->query_count,
        };

        size_t scores = size_round_up(row.seen.end, CHUNK_POSITIONS) -
                        (size_t)row.seen.start / CHUNK_POSITIONS * CHUNK_POSITIONS;
        size_t room = size_min(limits.queries - tile->query_count, limits.scores / scores);
        row.query_count = size_min(room, (out_row + 1) * set->queries_per_row - query);
        if (row.query_count == 0 || (count > 0 && !read_alike(&rows[0], &row))) {
            break;
        }

        rows[count] = row;
        limits.scores -= row.query_count * scores;
        tile->query_count += row.query_count;
        query += row.query_count;
    }
    return count;
}

/* Adds a row that sees some of the span's chunk; false if it has other blocks there. */
static bool join_span(struct attention_span *span, const struct tile_row *row)
{
    size_t start = size_max(row->seen.start, span->first_position) - span->first_position;
    size_t end = size_min(row->seen.end - span->first_position, CHUNK_POSITIONS);
    size_t first_block = start / KV_BLOCK_TOKENS;
    size_t end_block = size_divide_up(end, KV_BLOCK_TOKENS);
    const block_id *blocks = row->table + span->first_position / KV_BLOCK_TOKENS;

    for (size_t block = first_block; block < end_block; block++) {
        if (span->blocks[block] != NO_BLOCK && span->blocks[block] != blocks[block]) {
            return false;
        }
    }
    for (size_t block = first_block; block < end_block; block++) {
        span->blocks[block] = blocks[block];
    }

    span->query_count += (uint16_t)row->query_count;
    span->block_count = (uint8_t)size_max(span->block_count, end_block);
    span->is_whole &= end - start == CHUNK_POSITIONS;
    return true;
}

static struct attention_span *begin_span(struct attention_plan *plan, size_t first_position,
                                         size_t first_query)
{
    plan->spans =
        memory_grow(plan->spans, &plan->span_capacity, plan->span_count + 1, sizeof *plan->spans);

    struct attention_span *span = &plan->spans[plan->span_count++];
    *span = (struct attention_span){
        .first_position = (uint32_t)first_position,
        .first_query = (uint16_t)first_query,
        .is_whole = true,
        .blocks = {NO_BLOCK, NO_BLOCK, NO_BLOCK, NO_BLOCK},
    };
    return span;
}

static void add_chunk(struct attention_plan *plan, size_t first_position,
                      const struct tile_row *rows, size_t row_count)
{
    struct attention_span *span = NULL;
    for (const struct tile_row *row = rows; row < rows + row_count; row++) {
        if (row->seen.end <= first_position ||
            row->seen.start >= first_position + CHUNK_POSITIONS) {
            span = NULL;
        } else if (span == NULL || !join_span(span, row)) {
            span = begin_span(plan, first_position, row->first_query);
            join_span(span, row);
        }
    }
}

static void fill_unseen_blocks(struct attention_span *span)
{
    for (size_t block = 0; block < CHUNK_BLOCKS; block++) {
        if (span->blocks[block] == NO_BLOCK) {
            span->blocks[block] = span->blocks[span->block_count - 1];
        }
    }
}

static struct planned_tile plan_tile(struct attention_plan *plan, struct tile_limits limits,
                                     size_t first_query)
{
    struct planned_tile tile = {.first_query = first_query, .first_span = plan->span_count};
    struct tile_row rows[TILE_MAX_QUERIES];
    size_t row_count = choose_rows(&plan->queries, limits, &tile, rows);

    size_t start = SIZE_MAX;
    size_t end = 0;
    for (size_t row = 0; row < row_count; row++) {
        start = size_min(start, rows[row].seen.start);
        end = size_max(end, rows[row].seen.end);
    }
    for (size_t first = start - start % CHUNK_POSITIONS; first < end; first += CHUNK_POSITIONS) {
        add_chunk(plan, first, rows, row_count);
    }

    tile.span_count = plan->span_count - tile.first_span;
    for (size_t span = tile.first_span; span < plan->span_count; span++) {
        fill_unseen_blocks(&plan->spans[span]);
    }
    return tile;
}

void attention_plan_update(struct attention_plan *plan, const struct query_set *queries,
                           struct tile_limits limits)
{
    if (plan->queries.pass == queries->pass && plan->queries.window == queries->window &&
        plan->queries.outputs_only == queries->outputs_only) {
        return;
    }

    plan->queries = *queries;
    plan->tile_count = 0;
    plan->span_count = 0;

    size_t query_count = query_set_row_count(queries) * queries->queries_per_row;
    for (size_t query = 0; query < query_count;) {
        plan->tiles = memory_grow(plan->tiles, &plan->tile_capacity, plan->tile_count + 1,
                                  sizeof *plan->tiles);
        plan->tiles[plan->tile_count] = plan_tile(plan, limits, query);
        query += plan->tiles[plan->tile_count++].query_count;
    }
}

void attention_plan_free(struct attention_plan *plan)
{
    free(plan->spans);
    free(plan->tiles);
}
