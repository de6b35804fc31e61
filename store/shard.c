/* Turning a range of item numbers into a shard. */
#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "store/internal.h"
#include "store/store.h"

/* The coordinator has no tokenizer, and needs only a rough measure of work. */
enum {
    TYPICAL_TOKEN_BYTES = 4
};

/* Everything in the shard is allocated as unpacking would, so that it is released the same way. */
struct shard_builder {
    Sheaf__Shard *shard;
    size_t row_capacity;
    size_t item_capacity;
    size_t bytes;
    uint64_t sample_tokens; /* for the row and point of the last item */
};

static uint64_t estimate_sample_tokens(const struct job_plan *plan, const struct stored_item *item)
{
    const Sheaf__Row *row = item->row;
    size_t prompt_bytes = job_plan_row(plan, item->point_id, row).prompt.len;
    uint64_t tokens = 1 + row->n_prompt_token_ids + prompt_bytes / TYPICAL_TOKEN_BYTES;
    if (row->messages_json != NULL) {
        tokens += strlen(row->messages_json) / TYPICAL_TOKEN_BYTES;
    }
    if (row->continuation != NULL) {
        tokens +=
            row->continuation->n_token_ids + row->continuation->text.len / TYPICAL_TOKEN_BYTES;
    }
    return tokens + job_plan_work(plan, item->point_id, row).likely_tokens;
}

static void append_row(struct shard_builder *builder, const Sheaf__Row *row)
{
    Sheaf__Shard *shard = builder->shard;
    shard->rows =
        memory_grow(shard->rows, &builder->row_capacity, shard->n_rows + 1, sizeof(Sheaf__Row *));
    shard->rows[shard->n_rows++] = framing_copy(&row->base);
}

static void append_item(struct shard_builder *builder, const struct stored_item *item)
{
    Sheaf__Shard *shard = builder->shard;

    Sheaf__ShardItem *entry = memory_allocate(1, sizeof *entry);
    sheaf__shard_item__init(entry);
    entry->has_number = entry->has_row_position = entry->has_point_id = true;
    entry->has_first_sample = entry->has_sample_count = true;
    entry->number = item->number;
    entry->row_position = (uint32_t)(shard->n_rows - 1);
    entry->point_id = item->point_id;
    entry->first_sample = item->first_sample;
    entry->sample_count = item->sample_count;

    shard->items = memory_grow(shard->items, &builder->item_capacity, shard->n_items + 1,
                               sizeof(Sheaf__ShardItem *));
    shard->items[shard->n_items++] = entry;
}

/* False when the item would take the shard past its limit. */
static bool try_append(struct shard_builder *builder, const struct job_plan *plan,
                       const struct stored_item *item, size_t limit_bytes)
{
    Sheaf__Shard *shard = builder->shard;
    bool is_first = shard->n_items == 0;
    bool is_new_row = is_first || shard->rows[shard->n_rows - 1]->index != item->row->index;
    if (is_new_row || shard->items[shard->n_items - 1]->point_id != item->point_id) {
        builder->sample_tokens = estimate_sample_tokens(plan, item);
    }

    Sheaf__Row row = *item->row;
    row.meta_json = NULL;
    size_t bytes = builder->bytes + (is_new_row ? sheaf__row__get_packed_size(&row) : 0);
    if (!is_first && bytes > limit_bytes) {
        return false;
    }

    if (is_new_row) {
        append_row(builder, &row);
    }
    append_item(builder, item);
    builder->bytes = bytes;
    shard->estimated_tokens += builder->sample_tokens * item->sample_count;
    return true;
}

Sheaf__Shard *store_read_shard(struct store *store, struct range range, size_t limit_bytes,
                               struct error *error)
{
    assert(range.begin < range.end && range.end <= store->progress.item_count);

    struct shard_builder builder = {.shard = memory_allocate(1, sizeof *builder.shard)};
    sheaf__shard__init(builder.shard);
    builder.shard->has_estimated_tokens = true;

    for (uint64_t number = range.begin; number < range.end; number++) {
        struct stored_item item;
        if (!store_find_item(store, number, &item, error)) {
            sheaf__shard__free_unpacked(builder.shard, NULL);
            return NULL;
        }
        if (!try_append(&builder, result_expander_plan(store->expander), &item, limit_bytes)) {
            break;
        }
    }
    return builder.shard;
}

struct range store_last_row_items(struct store *store)
{
    struct stored_item item;
    struct error ignored;
    uint64_t count = store->progress.item_count;
    bool found =
        count > 0 && items_find(store->database, &store->cursor, count - 1, &item, &ignored);
    return found ? store->cursor.span : (struct range){0};
}

Sheaf__Row *store_read_row(struct store *store, uint64_t index, struct error *error)
{
    return items_get_row(store->database, index, error);
}

struct range store_good_item(struct store *store)
{
    struct query query = query_start(
        store->database,
        "SELECT item FROM results WHERE item >= 0 AND NOT failed ORDER BY arrival DESC LIMIT 1");
    struct range item = {0};
    if (query_next(&query)) {
        item.begin = query_number(&query, 0);
        item.end = item.begin + 1;
    }

    struct error ignored;
    return query_end(&query, &ignored) ? item : (struct range){0};
}
