#include "daemon/direct/request_shard.h"

#include "base/memory.h"
#include "daemon/dispatch/store_task.h"
#include "proto/framing.h"

static bool add_row(struct request_shard *self, const Sheaf__Row *source)
{
    Sheaf__Row row = *source;
    row.meta_json = NULL;
    size_t bytes = self->bytes + sheaf__row__get_packed_size(&row);
    if (self->last_row && bytes > SHARD_LIMIT_BYTES) {
        return false;
    }

    Sheaf__Shard *message = self->message;
    message->rows =
        memory_grow(message->rows, &self->row_capacity, message->n_rows + 1, sizeof(Sheaf__Row *));
    message->rows[message->n_rows++] = framing_copy(&row.base);
    self->last_row = source;
    self->bytes = bytes;
    return true;
}

static void add_item(struct request_shard *self, uint64_t number, const struct direct_item *item)
{
    Sheaf__Shard *message = self->message;

    Sheaf__ShardItem *entry = memory_allocate(1, sizeof *entry);
    sheaf__shard_item__init(entry);
    entry->has_number = entry->has_row_position = entry->has_point_id = true;
    entry->has_first_sample = entry->has_sample_count = true;
    entry->number = number;
    entry->row_position = (uint32_t)(message->n_rows - 1);
    entry->first_sample = item->first_sample;
    entry->sample_count = item->sample_count;

    message->items = memory_grow(message->items, &self->item_capacity, message->n_items + 1,
                                 sizeof(Sheaf__ShardItem *));
    message->items[message->n_items++] = entry;
}

bool request_shard_add(struct request_shard *shard, uint64_t number, const struct direct_item *item)
{
    static const int32_t control_prompt[] = {0};
    static const Sheaf__Row control_row = {
        .base = PROTOBUF_C_MESSAGE_INIT(&sheaf__row__descriptor),
        .has_index = true,
        .has_line = true,
        .line = 1,
        .id = "control",
        .n_prompt_token_ids = ARRAY_LENGTH(control_prompt),
        .prompt_token_ids = (int32_t *)control_prompt,
        .settings_json = "{\"max_tokens\":1}",
    };
    static const struct direct_item control = {.row = &control_row, .sample_count = 1};

    if (!shard->message) {
        shard->message = memory_allocate(1, sizeof *shard->message);
        sheaf__shard__init(shard->message);
    }

    const struct direct_item *added = item ? item : &control;
    if (added->row != shard->last_row && !add_row(shard, added->row)) {
        return false;
    }
    add_item(shard, number, added);
    return true;
}
