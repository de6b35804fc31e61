#include "daemon/coordinator/lease_table.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

void lease_table_free(struct lease_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        struct lease_holder *holder = &table->holders[i];
        for (size_t j = 0; j < holder->lease_count; j++) {
            range_set_free(&holder->leases[j].items);
        }
        free(holder->leases);
        range_set_free(&holder->arrived);
    }
    free(table->holders);
    number_map_free(&table->positions);
    number_map_free(&table->item_holders);
    number_map_free(&table->item_copiers);
}

struct lease_holder *lease_table_find(const struct lease_table *table, peer_id id)
{
    uint64_t position = number_map_get(&table->positions, id);
    return position > 0 ? &table->holders[position - 1] : NULL;
}

struct lease_holder *lease_table_find_or_add(struct lease_table *table, peer_id id)
{
    struct lease_holder *holder = lease_table_find(table, id);
    if (holder) {
        return holder;
    }

    table->holders =
        memory_grow(table->holders, &table->capacity, table->count + 1, sizeof *holder);
    holder = &table->holders[table->count++];
    *holder = (struct lease_holder){.id = id, .phase = WORKER_IDLE};
    number_map_set(&table->positions, id, table->count);
    return holder;
}

void lease_table_remove(struct lease_table *table, struct lease_holder *holder)
{
    assert(holder->lease_count == 0);
    peer_id id = holder->id;
    free(holder->leases);
    range_set_free(&holder->arrived);

    *holder = table->holders[--table->count];
    number_map_set(&table->positions, holder->id, number_map_get(&table->positions, id));
    number_map_set(&table->positions, id, 0);
}

void lease_table_add_lease(struct lease_table *table, struct lease_holder *holder,
                           struct lease lease, struct range items)
{
    assert(items.begin < items.end);
    range_set_add(&lease.items, items);

    holder->leases =
        memory_grow(holder->leases, &holder->lease_capacity, holder->lease_count + 1, sizeof lease);
    holder->leases[holder->lease_count++] = lease;
    holder->held += items.end - items.begin;

    for (uint64_t item = items.begin; item < items.end; item++) {
        bool is_copy = number_map_get(&table->item_holders, item) != 0;
        number_map_set(is_copy ? &table->item_copiers : &table->item_holders, item, holder->id);
    }
}

/* If two workers were running the item, the one that still does becomes its holder. */
static void forget_item(struct lease_table *table, struct lease_holder *holder, uint64_t item)
{
    peer_id copier = number_map_set(&table->item_copiers, item, 0);
    if (copier != holder->id) {
        number_map_set(&table->item_holders, item, copier);
    }
    holder->held--;
    range_set_remove(&holder->arrived, (struct range){item, item + 1});
}

struct range_set lease_table_end_lease(struct lease_table *table, struct lease_holder *holder,
                                       size_t position)
{
    struct range_set items = holder->leases[position].items;
    holder->leases[position] = holder->leases[--holder->lease_count];

    for (size_t i = 0; i < items.count; i++) {
        for (uint64_t item = items.ranges[i].begin; item < items.ranges[i].end; item++) {
            forget_item(table, holder, item);
        }
    }
    return items;
}

bool lease_table_release(struct lease_table *table, struct lease_holder *holder, uint64_t item)
{
    for (size_t i = 0; i < holder->lease_count; i++) {
        struct range_set *items = &holder->leases[i].items;
        if (!range_set_contains(items, item)) {
            continue;
        }

        range_set_remove(items, (struct range){item, item + 1});
        forget_item(table, holder, item);
        if (items->count == 0) {
            struct range_set none = lease_table_end_lease(table, holder, i);
            range_set_free(&none);
        }
        return true;
    }
    return false;
}

struct lease_holder *lease_table_holder(const struct lease_table *table, uint64_t item)
{
    peer_id holder = number_map_get(&table->item_holders, item);
    return holder != 0 ? lease_table_find(table, holder) : NULL;
}

bool lease_table_has_copy(const struct lease_table *table, uint64_t item)
{
    return number_map_get(&table->item_copiers, item) != 0;
}

bool lease_table_holds(const struct lease_table *table, peer_id id, uint64_t item)
{
    return number_map_get(&table->item_holders, item) == id ||
           number_map_get(&table->item_copiers, item) == id;
}

bool lease_holder_runs_alone(const struct lease_holder *holder)
{
    return holder->lease_count == 1 && holder->leases[0].alone;
}

bool lease_holder_is_serving(const struct lease_holder *holder)
{
    return !holder->has_ended && !holder->is_leaving && holder->phase != WORKER_REFUSED;
}

bool lease_holder_takes_work(const struct lease_holder *holder)
{
    return lease_holder_is_serving(holder) && holder->phase == WORKER_READY &&
           !holder->is_set_aside && holder->control.lease == 0;
}
