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
    *roster = (struct roster){0};
}

struct member *roster_find(const struct roster *roster, peer_id id)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->members[i].id == id) {
            return &roster->members[i];
        }
    }
    return NULL;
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
    return member;
}

void roster_remove(struct roster *roster, struct member *member)
{
    assert(member->lease_count == 0);
    free(member->leases);
    *member = roster->members[--roster->count];
}

void member_add_lease(struct member *member, uint64_t id, struct range items, bool alone,
                      uint64_t now_ms)
{
    assert(items.begin < items.end);
    member->leases = memory_grow(member->leases, &member->lease_capacity, member->lease_count + 1,
                                 sizeof *member->leases);

    struct lease *lease = &member->leases[member->lease_count++];
    *lease = (struct lease){.id = id, .granted_ms = now_ms, .alone = alone};
    range_set_add(&lease->items, items);
    member->held += items.end - items.begin;
}

struct range_set member_end_lease(struct member *member, size_t position)
{
    struct range_set items = member->leases[position].items;
    member->held -= range_set_size(&items);
    member->leases[position] = member->leases[--member->lease_count];
    return items;
}

bool member_release(struct member *member, uint64_t item)
{
    for (size_t i = 0; i < member->lease_count; i++) {
        struct range_set *items = &member->leases[i].items;
        if (!range_set_contains(items, item)) {
            continue;
        }

        range_set_remove(items, (struct range){item, item + 1});
        member->held--;
        if (items->count == 0) {
            struct range_set none = member_end_lease(member, i);
            range_set_free(&none);
        }
        return true;
    }
    return false;
}

bool member_runs_alone(const struct member *member)
{
    return member->lease_count == 1 && member->leases[0].alone;
}
