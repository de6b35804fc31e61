/* What a worker owes its coordinator: the leases that it holds, and the batches of results that it
 * keeps until they are acknowledged and sends only against credit. The caller supplies the time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/range_set.h"
#include "transport/wire.h"
#include "worker/engine_thread.h"

struct pending_work;

/* A worker keeps one for its whole life, since batch numbers and credit carry over between jobs. */
struct pending_work *pending_work_create(void);

/* Accepts NULL. */
void pending_work_destroy(struct pending_work *self);

/* Drops all leases and batches, and turns to another job, or to none for NULL. `job_revision` is
 * that of its Load, or 0. A batch is sent again when it has gone unacknowledged for `resend_ms`. */
void pending_work_reset(struct pending_work *self, const char *job_id, uint64_t job_revision,
                        uint64_t resend_ms);

/* A lease that is to run alone cancels the unfinished items of all others. While it runs, only
 * another such lease is taken: false for any other, which the coordinator will find missing. */
bool pending_work_add_lease(struct pending_work *self, uint64_t id, struct range items, bool alone);

/* Forgets items that others have finished. */
void pending_work_withdraw(struct pending_work *self, const uint64_t *items, size_t count);

/* Hands back items that will not be run, or all that are unfinished. */
void pending_work_return(struct pending_work *self, struct range items);
void pending_work_return_all(struct pending_work *self);

/* Moves the outcomes into batches, and hands back the items that have none. */
void pending_work_add_finished(struct pending_work *self, struct finished_list *finished);

void pending_work_acknowledge(struct pending_work *self, const uint64_t *batches, size_t count);
void pending_work_add_credit(struct pending_work *self, uint64_t allowed_bytes);

/* Sends the batches that are due as far as credit lasts, and then demands more. False when the
 * transport had no room: call it again soon. */
bool pending_work_send(struct pending_work *self, struct transport *transport, uint64_t now_ms);

/* Sends a heartbeat after adding the job, leases, returned items and flow to it.
 * Unused credit is given up with it, so call pending_work_send first. False when the transport had
 * no room. */
bool pending_work_send_heartbeat(struct pending_work *self, struct transport *transport,
                                 Sheaf__Heartbeat heartbeat);

/* Whether every batch has been acknowledged. */
bool pending_work_is_settled(const struct pending_work *self);
