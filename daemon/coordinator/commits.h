/* When to commit, and which batches a commit lets the coordinator acknowledge. */
#pragma once

#include "daemon/coordinator/state.h"

void commits_note_batch(struct coordinator *self, peer_id worker, uint64_t batch);
void commits_start_if_due(struct coordinator *self);
void commits_succeed(struct coordinator *self);
