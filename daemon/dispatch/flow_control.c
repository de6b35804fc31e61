#include "daemon/dispatch/flow_control.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/number_map.h"

enum {
    /* While there is plenty, a worker gets this much more than it asks for, so that small batches
     * do not each cost a round trip. */
    SPARE_BYTES = 64 << 10
};

struct account {
    peer_id worker;
    uint64_t sent_bytes;
    uint64_t allowed_bytes; /* never less than `sent_bytes` */
    uint64_t wanted_bytes;  /* not 0 while it is in the queue */
};

struct budget {
    uint64_t limit_bytes;
    uint64_t promised_bytes;

    struct account *accounts;
    size_t account_count;
    size_t account_capacity;
    struct number_map positions; /* of each worker's account, from 1 */

    /* The workers that await credit, in turn from `queue_head`. */
    peer_id *queue;
    size_t queue_head;
    size_t queue_end;
    size_t queue_capacity;

    /* Credits to send again. They need no room, and must not wait behind demands that do. */
    struct credit *repeats;
    size_t repeat_count;
    size_t repeat_capacity;
};

struct budget *budget_create(uint64_t limit_bytes)
{
    struct budget *budget = memory_allocate(1, sizeof *budget);
    budget->limit_bytes = limit_bytes;
    return budget;
}

void budget_destroy(struct budget *budget)
{
    if (!budget) {
        return;
    }

    number_map_free(&budget->positions);
    free(budget->accounts);
    free(budget->queue);
    free(budget->repeats);
    free(budget);
}

static struct account *find_account(const struct budget *self, peer_id worker)
{
    uint64_t position = number_map_get(&self->positions, worker);
    return position > 0 ? &self->accounts[position - 1] : NULL;
}

static struct account *open_account(struct budget *self, peer_id worker)
{
    self->accounts = memory_grow(self->accounts, &self->account_capacity, self->account_count + 1,
                                 sizeof *self->accounts);

    struct account *account = &self->accounts[self->account_count++];
    *account = (struct account){.worker = worker};
    number_map_set(&self->positions, worker, self->account_count);
    return account;
}

/* Both totals only rise, so a late or repeated report changes nothing. */
static void advance(struct budget *self, struct account *account, uint64_t sent_bytes,
                    uint64_t allowed_bytes)
{
    self->promised_bytes -= account->allowed_bytes - account->sent_bytes;
    account->sent_bytes = size_max(account->sent_bytes, sent_bytes);
    account->allowed_bytes = size_max(account->allowed_bytes, allowed_bytes);
    self->promised_bytes += account->allowed_bytes - account->sent_bytes;
}

static void enqueue(struct budget *self, peer_id worker)
{
    if (self->queue_head > self->queue_end / 2) {
        self->queue_end -= self->queue_head;
        memmove(self->queue, self->queue + self->queue_head, self->queue_end * sizeof worker);
        self->queue_head = 0;
    }

    self->queue =
        memory_grow(self->queue, &self->queue_capacity, self->queue_end + 1, sizeof worker);
    self->queue[self->queue_end++] = worker;
}

static void repeat_credit(struct budget *self, const struct account *account)
{
    self->repeats = memory_grow(self->repeats, &self->repeat_capacity, self->repeat_count + 1,
                                sizeof *self->repeats);
    self->repeats[self->repeat_count++] = (struct credit){account->worker, account->allowed_bytes};
}

void budget_report(struct budget *budget, peer_id worker, uint64_t sent_bytes,
                   uint64_t wanted_bytes)
{
    struct account *account = find_account(budget, worker);
    if (!account) {
        account = open_account(budget, worker);
    }
    advance(budget, account, sent_bytes, sent_bytes);

    if (wanted_bytes <= account->sent_bytes ||
        wanted_bytes - account->sent_bytes > TRANSPORT_MESSAGE_BYTES) {
        return;
    }
    if (wanted_bytes <= account->allowed_bytes) {
        repeat_credit(budget, account);
        return;
    }

    if (account->wanted_bytes == 0) {
        enqueue(budget, worker);
    }
    account->wanted_bytes = size_max(account->wanted_bytes, wanted_bytes);
}

void budget_forget(struct budget *budget, peer_id worker)
{
    struct account *account = find_account(budget, worker);
    if (!account) {
        return;
    }

    budget->promised_bytes -= account->allowed_bytes - account->sent_bytes;
    *account = budget->accounts[--budget->account_count];
    number_map_set(&budget->positions, account->worker, number_map_get(&budget->positions, worker));
    number_map_set(&budget->positions, worker, 0);
}

bool budget_next_credit(struct budget *budget, uint64_t held_bytes, struct credit *out)
{
    if (budget->repeat_count > 0) {
        *out = budget->repeats[--budget->repeat_count];
        return true;
    }

    uint64_t used_bytes = held_bytes + budget->promised_bytes;
    while (used_bytes < budget->limit_bytes && budget->queue_head < budget->queue_end) {
        struct account *account = find_account(budget, budget->queue[budget->queue_head++]);
        if (!account || account->wanted_bytes == 0) {
            continue;
        }

        advance(budget, account, account->sent_bytes, account->wanted_bytes);
        if (held_bytes + budget->promised_bytes + SPARE_BYTES <= budget->limit_bytes / 2) {
            advance(budget, account, account->sent_bytes, account->allowed_bytes + SPARE_BYTES);
        }

        account->wanted_bytes = 0;
        *out = (struct credit){account->worker, account->allowed_bytes};
        return true;
    }
    return false;
}

bool budget_is_short(const struct budget *budget, uint64_t held_bytes)
{
    return held_bytes >= budget->limit_bytes / 2;
}
