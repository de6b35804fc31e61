/* What a worker owes its coordinator: the leases that it holds, and the batches of results that it
 * keeps until they are acknowledged and sends only against credit. The caller supplies the time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/range_set.h"
#include "transport/transport.h"
#include "transport/wire.h"
#include "worker/runner.h"

struct ledger;

/* One ledger lasts for a worker's life, since batch numbers and credit span its jobs. */
struct ledger *ledger_create(void);

/* Accepts NULL. */
void ledger_destroy(struct ledger *ledger);

/* Drops all leases and batches, and turns to another job, or to none for NULL. `edition` is that of
 * its Load, or 0. A batch is sent again when it has gone unacknowledged for `resend_ms`. */
void ledger_reset(struct ledger *ledger, const char *job_id, uint64_t edition, uint64_t resend_ms);

/* A lease that is to run alone voids the unfinished items of all others. While it runs, only
 * another such lease is taken: false for any other, which the coordinator will find missing. */
bool ledger_add_lease(struct ledger *ledger, uint64_t id, struct range items, bool alone);

/* Forgets items that others have finished. */
void ledger_withdraw(struct ledger *ledger, const uint64_t *items, size_t count);

/* Hands back items that will not be run, or all that are unfinished. */
void ledger_return(struct ledger *ledger, struct range items);
void ledger_return_all(struct ledger *ledger);

/* Moves the outcomes into batches, and hands back the items that have none. */
void ledger_add_finished(struct ledger *ledger, struct finished_list *finished);

void ledger_acknowledge(struct ledger *ledger, const uint64_t *batches, size_t count);
void ledger_add_credit(struct ledger *ledger, uint64_t allowed_bytes);

/* Sends the batches that are due as far as credit lasts, and then demands more. False when the
 * transport had no room: call it again soon. */
bool ledger_send(struct ledger *ledger, struct transport *transport, uint64_t now_ms);

/* Sends a heartbeat with the ledger's job, leases, returned items and flow added to it. Unused
 * credit is given up with it, so call ledger_send first. False when the transport had no room. */
bool ledger_send_heartbeat(struct ledger *ledger, struct transport *transport,
                           Sheaf__Heartbeat heartbeat);

/* Whether every batch has been acknowledged. */
bool ledger_is_settled(const struct ledger *ledger);
