/* Lanes that grow, fork, shrink and are evicted at random, over a cache of several groups. In place
 * of keys and values, a position stores a checksum of the tokens up to it, so each row can tell
 * whether it sees its own sequence. A recurrent state is the checksum of all the tokens before it.
 */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "engine/batch.h"
#include "engine/lane_reuse.h"
#include "engine/options.h"
#include "engine/window.h"

enum {
    SEEDS = 72,
    STEPS = 250,
    LANES = 6,
    MAX_TOKENS = 600,
    MAX_ROWS = 100,
    MAX_BLOCKS = 1024,
    NOTHING_SHARED = SHARING_PREFIXES | SHARING_DUPLICATE_LANES | SHARING_FORKS,
};

struct model {
    struct model_shape shape;
    uint64_t slots[CACHE_STATE_GROUP + 1][MAX_BLOCKS][KV_BLOCK_TOKENS];
};

/* The linker puts these in the place of the functions of model.h. */
const struct model_shape *shape_of(const struct model *model) __asm__("__wrap_model_shape");
bool open_cache(struct model *model, size_t group, size_t count,
                struct error *error) __asm__("__wrap_model_open_cache");
void copy_block(struct model *model, size_t group, block_id from, block_id to,
                size_t token_count) __asm__("__wrap_model_copy_block");
void discard_block(struct model *model, size_t group,
                   block_id block) __asm__("__wrap_model_discard_block");

const struct model_shape *shape_of(const struct model *model)
{
    return &model->shape;
}

bool open_cache(struct model *model, size_t group, size_t count, struct error *error)
{
    (void)error;
    return model->shape.cache.groups[group].block_bytes > 0 && count <= MAX_BLOCKS;
}

void copy_block(struct model *model, size_t group, block_id from, block_id to, size_t token_count)
{
    memcpy(model->slots[group][to], model->slots[group][from], token_count * sizeof(uint64_t));
}

void discard_block(struct model *model, size_t group, block_id block)
{
    memset(model->slots[group][block], 0, sizeof model->slots[group][block]);
}

static const struct cache_shape caches[] = {
    {{{.window = 0, .block_bytes = 2}}, 1},
    {{{.window = 19, .block_bytes = 2}}, 1},
    {{{.window = 33, .block_bytes = 5}, {.window = 0, .block_bytes = 1}}, 2},
    {{{.window = 0, .block_bytes = 1},
      {.window = 1, .block_bytes = 2},
      {.window = 128, .block_bytes = 3}},
     3},
    {{{.window = 0, .block_bytes = 2}, [CACHE_STATE_GROUP] = {.block_bytes = 14}}, 1},
    {{{.window = 0, .block_bytes = 1},
      {.window = 19, .block_bytes = 2},
      [CACHE_STATE_GROUP] = {.block_bytes = 9}},
     2},
};

enum {
    WINDOWED_CACHE = 2,
    RECURRENT_CACHE = 4,
};

/* What the runs came across, to show that they test something. */
struct coverage {
    size_t skips_past_a_gap;
    size_t restarts;
    size_t cheap_rollbacks;
    size_t refusals;
    size_t returns_to_marks;
    size_t runs_in_place;
    size_t runs_that_copy;
    size_t skips_to_snapshots;
};

struct world {
    uint64_t seed;
    unsigned disabled_sharing;
    struct coverage *coverage;

    struct model model;
    struct block_budget budget;
    struct batch *batch;
    size_t row_count; /* of all passes so far */

    struct cached_lane storage[LANES];
    struct cached_lane *lanes[LANES];
    size_t furthest[LANES]; /* the most that each has computed since it last had nothing */
    size_t origin_count;
};

static size_t draw(struct world *world, size_t limit)
{
    return (size_t)(test_random(&world->seed) % limit);
}

/* The tokens are of one of a few texts, so that lanes have prefixes in common. */
static void append(struct world *world, struct cached_lane *cached, size_t count)
{
    struct token_list *tokens = &cached->lane.tokens;
    size_t text = draw(world, 4) / 3;
    for (size_t i = 0; i < count && tokens->count < MAX_TOKENS; i++) {
        token_list_push(tokens, (token_id)(2 * tokens->count + text));
    }
}

static void truncate_lane(struct world *world, size_t index, size_t count)
{
    struct cached_lane *cached = world->lanes[index];
    size_t expected = size_min(cached->computed, count);
    size_t goal =
        cached_lane_is_recurrent(cached) ? size_min(expected, cached->lane.mark) : expected;
    bool is_near = goal + LANE_MAX_WANTED >= world->furthest[index];
    cached_lane_truncate(cached, count);
    cached->lane.mark = cached->lane.mark <= count ? cached->lane.mark : 0;

    if (cached_lane_is_recurrent(cached)) {
        /* Only a skip in the prefix cache may pass a mark without leaving a state there. */
        if (world->disabled_sharing == NOTHING_SHARED && is_near && cached->lane.mark > 0) {
            assert_true(cached->computed >= size_min(expected, cached->lane.mark));
            world->coverage->returns_to_marks += cached->computed < expected;
        }
        return;
    }

    if (world->disabled_sharing == NOTHING_SHARED && is_near) {
        assert_int_equal(cached->computed, expected);
        world->coverage->cheap_rollbacks += cached->tables[0].first > 0;
    }
    world->coverage->restarts += cached->computed < expected;
}

static void fork_lane(struct world *world, struct cached_lane *cached,
                      const struct cached_lane *parent)
{
    cached_lane_truncate(cached, 0);
    token_list_append(&cached->lane.tokens, parent->lane.tokens.ids, parent->lane.tokens.count);
    cached->origin = parent->origin;
    cached->lane.mark = parent->lane.mark;
    if ((world->disabled_sharing & SHARING_FORKS) == 0) {
        cached_lane_share(cached, parent);
    }
}

static void edit(struct world *world, size_t index)
{
    struct cached_lane *cached = world->lanes[index];
    size_t length = cached->lane.tokens.count;

    switch (draw(world, 18)) {
    case 0:
        cached_lane_truncate(cached, 0);
        cached->origin = ++world->origin_count;
        cached->lane.mark = 0;
        append(world, cached, draw(world, MAX_TOKENS));
        break;
    case 1:
        fork_lane(world, cached, world->lanes[(index + 1 + draw(world, LANES - 1)) % LANES]);
        break;
    case 2:
        truncate_lane(world, index, draw(world, length + 1));
        break;
    case 3:
    case 4:
        truncate_lane(world, index, length - draw(world, size_min(length, LANE_MAX_WANTED) + 1));
        break;
    case 5:
        cached_lane_forget(cached, 0);
        break;
    case 6:
    case 7:
        cached->lane.mark = length;
        append(world, cached, draw(world, 12));
        break;
    case 8:
    case 9:
        truncate_lane(
            world, index,
            size_min(length, cached->lane.mark > 0 ? cached->lane.mark + draw(world, 4) : length));
        append(world, cached, 1);
        break;
    default:
        append(world, cached, draw(world, 12));
    }

    size_t most = draw(world, 8) == 0 ? LANE_MAX_WANTED : 2;
    cached->lane.wanted_logits = size_min(draw(world, most + 1), cached->lane.tokens.count);
}

/* False when the cache is full. */
static bool add_lane(struct world *world, size_t index)
{
    struct cached_lane *cached = world->lanes[index];
    size_t before = cached->computed;
    batch_find_shared(world->batch, world->lanes, LANES, index);
    world->coverage->skips_past_a_gap += cached->tables[0].first * KV_BLOCK_TOKENS > before;
    world->coverage->skips_to_snapshots +=
        cached_lane_is_recurrent(cached) && cached->served_by == NULL && cached->computed > before;

    if (cached->served_by != NULL || batch_is_full(world->batch)) {
        return true;
    }
    if (!batch_reserve(world->batch, cached)) {
        return false;
    }

    batch_add_prefix(world->batch, cached);
    if (batch_has_prefix(cached) && cached_lane_wanted(cached) <= batch_output_room(world->batch)) {
        batch_serve(world->batch, cached);
    }
    return true;
}

static uint64_t add_to_checksum(uint64_t checksum, token_id token)
{
    return checksum * 0x9E3779B97F4A7C15 + (uint64_t)token + 1;
}

static void fill_checksums(const struct lane_span *span, uint64_t *checksums)
{
    uint64_t checksum = 1;
    for (size_t i = 0; i < span->end; i++) {
        checksum = add_to_checksum(checksum, span->cached->lane.tokens.ids[i]);
        checksums[i] = checksum;
    }
}

static uint64_t *slot_of(struct model *model, size_t group, const block_id *table, size_t position)
{
    block_id block = table[position / KV_BLOCK_TOKENS];
    assert_in_range(block, 0, MAX_BLOCKS - 1);
    return &model->slots[group][block][position % KV_BLOCK_TOKENS];
}

/* Either stores the rows of each span, or checks all that they see. */
static void visit_rows(struct model *model, const struct layout *layout, size_t group, bool stores)
{
    size_t window = model->shape.cache.groups[group].window;
    uint64_t checksums[MAX_TOKENS] = {0};

    for (size_t row = 0, i = 0; row < layout->pass.row_count; i++) {
        const struct lane_span *span = layout->order[i];
        const block_id *table = pass_table(&layout->pass, group, row);
        size_t first_seen = window > 0 && span->begin >= window ? span->begin + 1 - window : 0;
        fill_checksums(span, checksums);

        for (size_t position = stores ? span->begin : first_seen; position < span->end;
             position++) {
            uint64_t *slot = slot_of(model, group, table, position);
            if (stores) {
                *slot = checksums[position];
            }
            assert_int_equal(*slot, checksums[position]);
        }
        row += span->end - span->begin;
    }
}

/* Runs of different chains may be computed in any order, so none may write what another has used.
 */
static void check_order_of_runs(const struct pass *pass)
{
    for (size_t later = 0; later < pass->state_run_count; later++) {
        const struct state_run *run = &pass->state_runs[later];
        for (size_t i = 0; i < later; i++) {
            const struct state_run *earlier = &pass->state_runs[i];
            if (earlier->from == run->to || earlier->to == run->to) {
                assert_int_equal(earlier->to, run->to);
                assert_int_equal(run->from, run->to);
            }
        }
    }
}

/* Carries the states through the runs, and checks what each row sees. */
static void visit_runs(struct world *world, const struct layout *layout)
{
    const struct pass *pass = &layout->pass;
    uint64_t(*states)[KV_BLOCK_TOKENS] = world->model.slots[CACHE_STATE_GROUP];
    uint64_t seen[MAX_ROWS] = {0};
    check_order_of_runs(pass);

    for (size_t i = 0; i < pass->state_run_count; i++) {
        const struct state_run *run = &pass->state_runs[i];
        uint64_t checksum = run->from == NO_BLOCK ? 1 : states[run->from][0];
        for (size_t row = run->first_row; row < run->first_row + run->row_count; row++) {
            checksum = add_to_checksum(checksum, pass->rows[row].token);
            seen[row] = checksum;
        }
        states[run->to][0] = checksum;
        world->coverage->runs_in_place += run->from == run->to;
        world->coverage->runs_that_copy += run->from != run->to && run->from != NO_BLOCK;
    }

    uint64_t checksums[MAX_TOKENS] = {0};
    for (size_t row = 0, i = 0; row < pass->row_count; i++) {
        const struct lane_span *span = layout->order[i];
        fill_checksums(span, checksums);
        assert_memory_equal(seen + row, checksums + span->begin,
                            (span->end - span->begin) * sizeof *seen);
        row += span->end - span->begin;
    }
}

static void run_pass(struct world *world)
{
    if (batch_is_empty(world->batch)) {
        return;
    }

    const struct layout *layout = batch_lay_out(world->batch);
    world->row_count += layout->pass.row_count;
    for (size_t group = 0; group < layout->pass.group_count; group++) {
        visit_rows(&world->model, layout, group, true);
        visit_rows(&world->model, layout, group, false);
    }
    if (cached_lane_is_recurrent(world->lanes[0])) {
        visit_runs(world, layout);
    }
}

static size_t count_held_states(const struct world *world)
{
    bool is_held[MAX_BLOCKS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < LANES; i++) {
        const struct state_list *list = &world->lanes[i]->states;
        for (size_t index = 0; index < list->count; index++) {
            count += !is_held[list->states[index].block];
            is_held[list->states[index].block] = true;
        }
    }
    return count;
}

static size_t count_held_blocks(const struct world *world, size_t group)
{
    bool is_held[MAX_BLOCKS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < LANES; i++) {
        const struct block_table *table = &world->lanes[i]->tables[group];
        for (size_t index = 0; index < table->count; index++) {
            block_id block = table->blocks[index];
            assert_int_equal(block == NO_BLOCK, index < table->first);
            if (block != NO_BLOCK && !is_held[block]) {
                is_held[block] = true;
                count++;
            }
        }
    }
    return count;
}

static void check_accounts(const struct world *world)
{
    const struct cache_shape *cache = &world->model.shape.cache;
    size_t held_bytes = count_held_states(world) * cache_shape_state_bytes(cache);
    for (size_t group = 0; group < cache->group_count; group++) {
        const struct cache_group *shape = &cache->groups[group];
        size_t count = count_held_blocks(world, group);
        assert_true(count <= window_most_blocks(shape, LANES, MAX_ROWS));
        held_bytes += count * shape->block_bytes;

        for (size_t i = 0; i < LANES; i++) {
            const struct block_table *table = &world->lanes[i]->tables[group];
            assert_true(table->count - table->first <= window_most_blocks(shape, 1, MAX_ROWS));
        }
    }
    assert_int_equal(world->budget.held_bytes, held_bytes);
    assert_in_range(world->budget.resident_bytes, held_bytes, world->budget.limit_bytes);
}

static void step(struct world *world)
{
    for (size_t i = 0; i < LANES; i++) {
        struct cached_lane *cached = world->lanes[i];
        if (cached->served_by != NULL || cached_lane_wanted(cached) == 0 || draw(world, 8) == 0) {
            edit(world, i);
        }
        cached->served_by = NULL;
        cached_lane_trim(cached);
        assert_true(cached->states.count <= (cached->lane.mark > 0 ? 2 : 1));
        world->furthest[i] = cached->computed > 0 ? world->furthest[i] : 0;
    }

    batch_clear(world->batch);
    for (size_t i = 0; i < LANES; i++) {
        if (i + 1 < LANES && (world->disabled_sharing & SHARING_PREFIXES) == 0) {
            lane_reuse_expect(world->lanes[i], world->lanes[i + 1]);
        }
        if (cached_lane_wanted(world->lanes[i]) > 0 && !add_lane(world, i)) {
            world->coverage->refusals++;
            cached_lane_forget(world->lanes[i], 0);
        }
        world->furthest[i] = size_max(world->furthest[i], world->lanes[i]->computed);
    }
    check_accounts(world);
    run_pass(world);
}

/* The budget has room for `block_count` blocks in each group. */
static void open_world(struct world *world, const struct cache_shape *cache, size_t block_count,
                       bool is_on_device)
{
    size_t set_bytes = 0;
    for (size_t group = 0; group < cache->group_count; group++) {
        set_bytes += cache->groups[group].block_bytes;
    }

    world->model.shape.cache = *cache;
    world->budget.limit_bytes = block_count * set_bytes;
    world->budget.set_bytes = is_on_device ? set_bytes : 0;
    world->batch = batch_create(0, MAX_ROWS, MAX_ROWS, world->disabled_sharing);

    for (size_t group = 0; group < cache->group_count; group++) {
        struct error error;
        assert_non_null(block_pool_create(&world->model, group, &world->budget, &error));
    }

    struct block_pool *states = NULL;
    if (cache_shape_state_bytes(cache) > 0) {
        struct error error;
        states = block_pool_create(&world->model, CACHE_STATE_GROUP, &world->budget, &error);
        assert_non_null(states);
    }
    for (size_t i = 0; i < LANES; i++) {
        world->lanes[i] = &world->storage[i];
        cached_lane_attach(world->lanes[i], world->budget.pools, cache->group_count, states);
    }
}

static void close_world(struct world *world)
{
    for (size_t i = 0; i < LANES; i++) {
        cached_lane_free(world->lanes[i]);
    }
    assert_int_equal(world->budget.held_bytes, 0);

    for (size_t i = 0; i < world->budget.pool_count; i++) {
        block_pool_destroy(world->budget.pools[i]);
    }
    batch_destroy(world->batch);
    free(world);
}

static void rows_see_their_own_sequence_and_no_block_leaks(void **state)
{
    (void)state;
    const unsigned disabled_sharing[] = {0, SHARING_PREFIXES, NOTHING_SHARED};
    struct coverage coverage = {0};

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct world *world = memory_allocate(1, sizeof *world);
        world->seed = seed;
        size_t round = seed / ARRAY_LENGTH(caches);
        world->disabled_sharing = disabled_sharing[round % ARRAY_LENGTH(disabled_sharing)];
        world->coverage = &coverage;

        const struct cache_shape *cache = &caches[seed % ARRAY_LENGTH(caches)];
        bool is_on_device = seed % 5 == 0 && cache_shape_state_bytes(cache) == 0;
        open_world(world, cache, 30 + draw(world, 120), is_on_device);
        for (size_t i = 0; i < STEPS; i++) {
            step(world);
        }
        close_world(world);
    }

    assert_true(coverage.skips_past_a_gap > SEEDS);
    assert_true(coverage.restarts > SEEDS);
    assert_true(coverage.cheap_rollbacks > SEEDS);
    assert_true(coverage.refusals > SEEDS);
    assert_true(coverage.returns_to_marks > SEEDS / ARRAY_LENGTH(caches));
    assert_true(coverage.runs_in_place > SEEDS);
    assert_true(coverage.runs_that_copy > SEEDS);
    assert_true(coverage.skips_to_snapshots > SEEDS);
}

/* Serves the first `count` lanes, as the scheduler would one item's. */
static void serve(struct world *world, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        world->lanes[i]->lane.wanted_logits = 1;
    }

    while (cached_lane_wanted(world->lanes[count - 1]) > 0) {
        batch_clear(world->batch);
        for (size_t i = 0; i < count; i++) {
            cached_lane_trim(world->lanes[i]);
        }
        for (size_t i = 0; i < count; i++) {
            struct cached_lane *cached = world->lanes[i];
            assert_true(cached_lane_wanted(cached) == 0 || add_lane(world, i));
            if (cached->served_by != NULL) {
                cached->lane.wanted_logits = 0;
            }
            cached->served_by = NULL;
        }
        run_pass(world);
    }
}

/* The prefix cache has all of the first fork, but no window or state where the second parts from
 * it. */
static void check_forks_after_an_eviction(const struct cache_shape *cache, size_t full_group)
{
    enum {
        PROMPT_BLOCKS = 10
    };
    struct coverage coverage = {0};
    struct world *world = memory_allocate(1, sizeof *world);
    world->coverage = &coverage;
    open_world(world, cache, 150, false);

    for (size_t i = 0; i < MAX_TOKENS; i++) {
        bool is_prompt = i < PROMPT_BLOCKS * KV_BLOCK_TOKENS;
        token_list_push(&world->lanes[0]->lane.tokens, 1);
        token_list_push(&world->lanes[1]->lane.tokens, is_prompt ? 1 : 2);
    }
    serve(world, 1);
    cached_lane_forget(world->lanes[0], 0);
    world->row_count = 0;
    serve(world, 2);

    assert_true(world->row_count <= 2 * MAX_TOKENS - PROMPT_BLOCKS * KV_BLOCK_TOKENS);
    assert_memory_equal(world->lanes[0]->tables[full_group].blocks,
                        world->lanes[1]->tables[full_group].blocks,
                        PROMPT_BLOCKS * sizeof(block_id));
    close_world(world);
}

static void forks_share_their_prompt_again_after_an_eviction(void **state)
{
    (void)state;
    check_forks_after_an_eviction(&caches[WINDOWED_CACHE], 1);
    check_forks_after_an_eviction(&caches[RECURRENT_CACHE], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_see_their_own_sequence_and_no_block_leaks),
        cmocka_unit_test(forks_share_their_prompt_again_after_an_eviction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
