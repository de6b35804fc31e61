#include "daemon/coordinator/lease_table.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

void lease_table_free(struct lease_table *lease_table)
{
    for (size_t i = 0; i < lease_table->count; i++) {
        struct member *member = &lease_table->members[i];
        for (size_t j = 0; j < member->lease_count; j++) {
            range_set_free(&member->leases[j].items);
        }
        free(member->leases);
    }
    free(lease_table->members);
    number_map_free(&lease_table->positions);
    number_map_free(&lease_table->holders);
    number_map_free(&lease_table->copiers);
    *lease_table = (struct lease_table){0};
}

struct member *lease_table_find(const struct lease_table *lease_table, peer_id id)
{
    uint64_t position = number_map_get(&lease_table->positions, id);
    return position > 0 ? &lease_table->members[position - 1] : NULL;
}

struct member *lease_table_enlist(struct lease_table *lease_table, peer_id id)
{
    struct member *member = lease_table_find(lease_table, id);
    if (member) {
        return member;
    }

    lease_table->members = memory_grow(lease_table->members, &lease_table->capacity,
                                       lease_table->count + 1, sizeof *member);
    member = &lease_table->members[lease_table->count++];
    *member = (struct member){.id = id, .phase = WORKER_IDLE};
    number_map_set(&lease_table->positions, id, lease_table->count);
    return member;
}

void lease_table_remove(struct lease_table *lease_table, struct member *member)
{
    assert(member->lease_count == 0);
    peer_id id = member->id;
    free(member->leases);

    *member = lease_table->members[--lease_table->count];
    number_map_set(&lease_table->positions, member->id,
                   number_map_get(&lease_table->positions, id));
    number_map_set(&lease_table->positions, id, 0);
}

void lease_table_add_lease(struct lease_table *lease_table, struct member *member,
                           struct lease lease, struct range items)
{
    assert(items.begin < items.end);
    range_set_add(&lease.items, items);

    member->leases =
        memory_grow(member->leases, &member->lease_capacity, member->lease_count + 1, sizeof lease);
    member->leases[member->lease_count++] = lease;
    member->held += items.end - items.begin;

    for (uint64_t item = items.begin; item < items.end; item++) {
        bool is_copy = number_map_get(&lease_table->holders, item) != 0;
        number_map_set(is_copy ? &lease_table->copiers : &lease_table->holders, item, member->id);
    }
}

/* Whichever of two members keeps the item is then its holder. */
static void let_go(struct lease_table *lease_table, struct member *member, uint64_t item)
{
    peer_id copier = number_map_set(&lease_table->copiers, item, 0);
    if (copier != member->id) {
        number_map_set(&lease_table->holders, item, copier);
    }
    member->held--;
}

struct range_set lease_table_end_lease(struct lease_table *lease_table, struct member *member,
                                       size_t position)
{
    struct range_set items = member->leases[position].items;
    member->leases[position] = member->leases[--member->lease_count];

    for (size_t i = 0; i < items.count; i++) {
        for (uint64_t item = items.ranges[i].begin; item < items.ranges[i].end; item++) {
            let_go(lease_table, member, item);
        }
    }
    return items;
}

bool lease_table_release(struct lease_table *lease_table, struct member *member, uint64_t item)
{
    for (size_t i = 0; i < member->lease_count; i++) {
        struct range_set *items = &member->leases[i].items;
        if (!range_set_contains(items, item)) {
            continue;
        }

        range_set_remove(items, (struct range){item, item + 1});
        let_go(lease_table, member, item);
        if (items->count == 0) {
            struct range_set none = lease_table_end_lease(lease_table, member, i);
            range_set_free(&none);
        }
        return true;
    }
    return false;
}

struct member *lease_table_holder(const struct lease_table *lease_table, uint64_t item)
{
    peer_id holder = number_map_get(&lease_table->holders, item);
    return holder != 0 ? lease_table_find(lease_table, holder) : NULL;
}

bool lease_table_has_copy(const struct lease_table *lease_table, uint64_t item)
{
    return number_map_get(&lease_table->copiers, item) != 0;
}

bool member_runs_alone(const struct member *member)
{
    return member->lease_count == 1 && member->leases[0].alone;
}

bool member_is_serving(const struct member *member)
{
    return !member->has_ended && !member->is_leaving && member->phase != WORKER_REFUSED;
}

bool member_takes_work(const struct member *member)
{
    return member_is_serving(member) && member->phase == WORKER_READY && !member->is_set_aside &&
           member->control.lease == 0;
}
