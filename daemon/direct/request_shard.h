/* Puts the items of direct requests into a shard. */
#pragma once

#include "daemon/direct/request.h"
#include "shard.pb-c.h"

/* Zero-initialised is empty. The caller frees `message` as one that was unpacked. */
struct request_shard {
    Sheaf__Shard *message;
    const Sheaf__Row *last_row;
    size_t row_capacity;
    size_t item_capacity;
    size_t bytes;
};

/* With NULL it adds a control, which any model can finish in one step. False when the shard is
 * full, which an empty one never is. */
bool request_shard_add(struct request_shard *shard, uint64_t number,
                       const struct direct_item *item);
