/* What follows from a crash: for the worker's slot, for its items, and for the job. */
#pragma once

#include "daemon/coordinator/state.h"

/* Records that a worker of this slot could take the job, now or soon. */
void crashes_note_presence(struct coordinator *self, uint64_t slot);

/* A result from this worker has been stored. */
void crashes_note_success(struct coordinator *self, struct lease_holder *holder, uint64_t item);

/* The item has its results, has failed or was dropped. */
void crashes_note_finished(struct coordinator *self, uint64_t item);

/* Ends the holder's leases, and lets their items wait as suspects. */
void crashes_note(struct coordinator *self, struct lease_holder *holder);

/* Whether the retrial of the isolated items is due: they are the last, or the job is endless. */
bool crashes_await_retrial(const struct coordinator *self);

/* Gives the job up if no worker can do it. True when the isolated items must fail. */
bool crashes_review(struct coordinator *self);

/* How much longer the workers of a slot get no work; 0 when they may have some. */
uint64_t crashes_delay_left_ms(const struct coordinator *self, uint64_t slot);
