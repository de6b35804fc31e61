#include "daemon/coordinator/commits.h"

void commits_note_batch(struct coordinator *self, peer_id worker, uint64_t batch)
{
    struct commits *commits = &self->commits;
    commits->acks = memory_grow(commits->acks, &commits->ack_capacity, commits->ack_count + 1,
                                sizeof *commits->acks);
    commits->acks[commits->ack_count++] = (struct pending_ack){worker, batch};
    commits->is_dirty = true;
}

static void cover_everything(struct commits *commits)
{
    commits->covered_count = commits->ack_count;
    commits->is_dirty = false;
    commits->is_wanted = false;
}

void commits_start_if_due(struct coordinator *self)
{
    struct commits *commits = &self->commits;
    bool is_due = self->now_ms - commits->last_ms >= COORDINATOR_COMMIT_MS;
    bool is_urgent = commits->is_wanted || self->unfinished == 0;
    if (!commits->is_dirty || commits->is_under_way || !(is_due || is_urgent)) {
        return;
    }

    cover_everything(commits);
    commits->is_under_way = true;
    commits->last_ms = self->now_ms;
    emit(self, (struct effect){.kind = EFFECT_COMMIT});
}

void commits_succeed(struct coordinator *self)
{
    struct commits *commits = &self->commits;
    if (!commits->is_under_way) {
        cover_everything(commits);
    }

    size_t kept = 0;
    for (size_t i = 0; i < commits->ack_count; i++) {
        struct pending_ack ack = commits->acks[i];
        if (i < commits->covered_count) {
            emit(self, (struct effect){
                           .kind = EFFECT_ACKNOWLEDGE, .worker = ack.worker, .batch = ack.batch});
        } else {
            commits->acks[kept++] = ack;
        }
    }

    commits->ack_count = kept;
    commits->is_under_way = false;
}
