/* How a pass's attention is cut into the tiles and spans of kernels/attention_tile.h. One plan
 * serves every head, and every layer of a group that has the same queries. Not thread-safe. */
#pragma once

#include "model/backend/backend.h"
#include "model/backend/cpu/kernels/attention_tile.h"

/* The queries of one key and value head, numbered row by row, and within a row head by head. */
struct query_set {
    const struct pass *pass;
    size_t group;
    size_t window;
    bool outputs_only;
    size_t queries_per_row;
};

struct tile_limits {
    size_t queries;
    size_t scores; /* for all of a tile's spans together */
};

struct planned_tile {
    size_t first_query;
    size_t query_count;
    size_t first_span;
    size_t span_count;
};

/* Starts as zeros. */
struct attention_plan {
    struct query_set queries; /* that it was made for; clear `pass` when that ends */

    struct planned_tile *tiles;
    size_t tile_count;
    size_t tile_capacity;

    struct attention_span *spans;
    size_t span_count;
    size_t span_capacity;
};

size_t query_set_row_count(const struct query_set *set);

/* The row of the pass that gives a row of the output. */
size_t query_set_pass_row(const struct query_set *set, size_t out_row);

/* A row's table may have no blocks for other positions. */
struct position_range query_set_seen(const struct query_set *set, size_t out_row);

/* Does nothing if the plan is for these queries already. */
void attention_plan_update(struct attention_plan *plan, const struct query_set *queries,
                           struct tile_limits limits);

void attention_plan_free(struct attention_plan *plan);
