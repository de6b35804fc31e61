/* What a worker owes its coordinator for one job: the leases that it holds, and the batches of
 * results that it keeps until they are acknowledged. The caller supplies the time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/range_set.h"
#include "proto/transport.h"
#include "worker/runner.h"

enum {
    LEDGER_RESEND_MS = 10 * 1000
};

struct ledger;

struct ledger *ledger_create(const char *job_id);

/* Accepts NULL. */
void ledger_destroy(struct ledger *ledger);

void ledger_add_lease(struct ledger *ledger, uint64_t id, struct range items);

/* Copies the outcomes into new batches. */
void ledger_add_finished(struct ledger *ledger, const struct finished_list *finished);

void ledger_acknowledge(struct ledger *ledger, const uint64_t *batches, size_t count);

/* Sends the batches that are new, or have long gone unacknowledged. False when the transport had no
 * room for them all: call it again soon. */
bool ledger_send(struct ledger *ledger, struct transport *transport, uint64_t now_ms);

/* The ids of the leases with unfinished items or unacknowledged results, to free(). */
uint64_t *ledger_list_leases(const struct ledger *ledger, size_t *count);
