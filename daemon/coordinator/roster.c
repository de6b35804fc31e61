#include "daemon/coordinator/roster.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        struct member *member = &roster->members[i];
        for (size_t j = 0; j < member->lease_count; j++) {
            range_set_free(&member->leases[j].items);
        }
        free(member->leases);
    }
    free(roster->members);
    number_map_free(&roster->positions);
    number_map_free(&roster->holders);
    number_map_free(&roster->copiers);
    *roster = (struct roster){0};
}

struct member *roster_find(const struct roster *roster, peer_id id)
{
    uint64_t position = number_map_get(&roster->positions, id);
    return position > 0 ? &roster->members[position - 1] : NULL;
}

struct member *roster_enlist(struct roster *roster, peer_id id)
{
    struct member *member = roster_find(roster, id);
    if (member) {
        return member;
    }

    roster->members =
        memory_grow(roster->members, &roster->capacity, roster->count + 1, sizeof *member);
    member = &roster->members[roster->count++];
    *member = (struct member){.id = id, .phase = WORKER_IDLE};
    number_map_set(&roster->positions, id, roster->count);
    return member;
}

void roster_remove(struct roster *roster, struct member *member)
{
    assert(member->lease_count == 0);
    peer_id id = member->id;
    free(member->leases);

    *member = roster->members[--roster->count];
    number_map_set(&roster->positions, member->id, number_map_get(&roster->positions, id));
    number_map_set(&roster->positions, id, 0);
}

void roster_add_lease(struct roster *roster, struct member *member, struct lease lease,
                      struct range items)
{
    assert(items.begin < items.end);
    range_set_add(&lease.items, items);

    member->leases =
        memory_grow(member->leases, &member->lease_capacity, member->lease_count + 1, sizeof lease);
    member->leases[member->lease_count++] = lease;
    member->held += items.end - items.begin;

    for (uint64_t item = items.begin; item < items.end; item++) {
        bool is_copy = number_map_get(&roster->holders, item) != 0;
        number_map_set(is_copy ? &roster->copiers : &roster->holders, item, member->id);
    }
}

/* Whichever of two members keeps the item is then its holder. */
static void let_go(struct roster *roster, struct member *member, uint64_t item)
{
    peer_id copier = number_map_set(&roster->copiers, item, 0);
    if (copier != member->id) {
        number_map_set(&roster->holders, item, copier);
    }
    member->held--;
}

struct range_set roster_end_lease(struct roster *roster, struct member *member, size_t position)
{
    struct range_set items = member->leases[position].items;
    member->leases[position] = member->leases[--member->lease_count];

    for (size_t i = 0; i < items.count; i++) {
        for (uint64_t item = items.ranges[i].begin; item < items.ranges[i].end; item++) {
            let_go(roster, member, item);
        }
    }
    return items;
}

bool roster_release(struct roster *roster, struct member *member, uint64_t item)
{
    for (size_t i = 0; i < member->lease_count; i++) {
        struct range_set *items = &member->leases[i].items;
        if (!range_set_contains(items, item)) {
            continue;
        }

        range_set_remove(items, (struct range){item, item + 1});
        let_go(roster, member, item);
        if (items->count == 0) {
            struct range_set none = roster_end_lease(roster, member, i);
            range_set_free(&none);
        }
        return true;
    }
    return false;
}

struct member *roster_holder(const struct roster *roster, uint64_t item)
{
    peer_id holder = number_map_get(&roster->holders, item);
    return holder != 0 ? roster_find(roster, holder) : NULL;
}

bool roster_has_copy(const struct roster *roster, uint64_t item)
{
    return number_map_get(&roster->copiers, item) != 0;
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
