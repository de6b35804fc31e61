#include "daemon/direct/fair_queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    /* This fraction of the capacity is kept for owners who use less than that, so that their
     * requests need not wait for another owner's long ones to end. */
    RESERVE_DIVISOR = 8
};

TAILQ_HEAD(request_list, direct_request);

struct direct_owner {
    LIST_ENTRY(direct_owner) in_queue;
    char *name;
    struct request_list waiting; /* with an item that has not started, oldest first */
    struct request_list started;
    size_t request_count;
    size_t bytes;
    uint64_t running_count;
    uint64_t turn; /* when it arrived, or last started an item */
};

static struct direct_owner *find_owner(const struct fair_queue *queue, const char *name)
{
    struct direct_owner *owner = LIST_FIRST(&queue->owners);
    while (owner && strcmp(owner->name, name) != 0) {
        owner = LIST_NEXT(owner, in_queue);
    }
    return owner;
}

static struct direct_owner *add_owner(struct fair_queue *queue, const char *name)
{
    struct direct_owner *owner = memory_allocate(1, sizeof *owner);
    owner->name = memory_copy_string(name);
    owner->turn = ++queue->turn;
    TAILQ_INIT(&owner->waiting);
    TAILQ_INIT(&owner->started);
    LIST_INSERT_HEAD(&queue->owners, owner, in_queue);
    return owner;
}

/* Limits */

static bool check_limit(size_t yours, size_t owner_limit, size_t all, size_t limit,
                        const char *unit, struct error *error)
{
    if (yours > owner_limit) {
        return error_set(error, ERROR_OUT_OF_MEMORY,
                         "one owner may have at most %zu %s pending for a model; send fewer "
                         "requests at once",
                         owner_limit, unit);
    }
    return all <= limit ||
           error_set(error, ERROR_OUT_OF_MEMORY,
                     "at most %zu %s may be pending for a model; try again soon", limit, unit);
}

static bool check_bytes(size_t yours, size_t all, struct error *error)
{
    return check_limit(yours, DIRECT_OWNER_LIMIT_BYTES, all, DIRECT_LIMIT_BYTES,
                       "bytes of prompts and results", error);
}

bool fair_queue_add(struct fair_queue *queue, struct direct_request *request, const char *owner,
                    struct error *error)
{
    struct direct_owner *known = find_owner(queue, owner);
    if (!check_limit(known ? known->request_count + 1 : 1, DIRECT_OWNER_MAX_REQUESTS,
                     queue->request_count + 1, DIRECT_MAX_REQUESTS, "requests", error) ||
        !check_bytes((known ? known->bytes : 0) + request->bytes, queue->bytes + request->bytes,
                     error)) {
        return false;
    }

    request->owner = known ? known : add_owner(queue, owner);
    TAILQ_INSERT_TAIL(&request->owner->waiting, request, in_queue);
    request->owner->request_count++;
    request->owner->bytes += request->bytes;
    queue->request_count++;
    queue->bytes += request->bytes;
    return true;
}

bool fair_queue_charge(struct fair_queue *queue, struct direct_request *request, size_t bytes,
                       struct error *error)
{
    if (!check_bytes(request->owner->bytes + bytes, queue->bytes + bytes, error)) {
        return false;
    }

    request->bytes += bytes;
    request->owner->bytes += bytes;
    queue->bytes += bytes;
    return true;
}

void fair_queue_remove(struct fair_queue *queue, struct direct_request *request)
{
    struct direct_owner *owner = request->owner;
    struct request_list *list =
        request->started_count < request->item_count ? &owner->waiting : &owner->started;
    TAILQ_REMOVE(list, request, in_queue);
    request->owner = NULL;

    queue->request_count--;
    queue->bytes -= request->bytes;
    owner->bytes -= request->bytes;
    if (--owner->request_count == 0) {
        LIST_REMOVE(owner, in_queue);
        free(owner->name);
        free(owner);
    }
}

static struct direct_request **append_all(struct direct_request **out,
                                          const struct request_list *list)
{
    for (struct direct_request *request = TAILQ_FIRST(list); request;
         request = TAILQ_NEXT(request, in_queue)) {
        *out++ = request;
    }
    return out;
}

struct direct_request **fair_queue_list(const struct fair_queue *queue)
{
    struct direct_request **requests =
        memory_allocate(queue->request_count, sizeof(struct direct_request *));

    struct direct_request **next = requests;
    for (const struct direct_owner *owner = LIST_FIRST(&queue->owners); owner;
         owner = LIST_NEXT(owner, in_queue)) {
        next = append_all(append_all(next, &owner->started), &owner->waiting);
    }
    return requests;
}

/* Turns */

static bool goes_before(const struct direct_owner *a, const struct direct_owner *b)
{
    return a->running_count != b->running_count ? a->running_count < b->running_count
                                                : a->turn < b->turn;
}

static struct direct_owner *find_next_owner(const struct fair_queue *queue)
{
    struct direct_owner *next = NULL;
    for (struct direct_owner *owner = LIST_FIRST(&queue->owners); owner;
         owner = LIST_NEXT(owner, in_queue)) {
        if (!TAILQ_EMPTY(&owner->waiting) && (!next || goes_before(owner, next))) {
            next = owner;
        }
    }
    return next;
}

struct direct_item *fair_queue_start(struct fair_queue *queue, uint64_t capacity)
{
    struct direct_owner *owner = find_next_owner(queue);
    if (!owner) {
        return NULL;
    }

    uint64_t reserve = capacity / RESERVE_DIVISOR;
    if (queue->running_count >= (owner->running_count < reserve ? capacity : capacity - reserve)) {
        return NULL;
    }

    struct direct_request *request = TAILQ_FIRST(&owner->waiting);
    struct direct_item *item = &request->items[request->started_count++];
    if (request->started_count == request->item_count) {
        TAILQ_REMOVE(&owner->waiting, request, in_queue);
        TAILQ_INSERT_TAIL(&owner->started, request, in_queue);
    }

    owner->turn = ++queue->turn;
    owner->running_count++;
    queue->running_count++;
    return item;
}

void fair_queue_stop(struct fair_queue *queue, const struct direct_item *item)
{
    item->request->owner->running_count--;
    queue->running_count--;
}
