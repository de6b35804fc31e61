/* Serves jobs to workers over one transport. It routes messages by job, decides which worker serves
 * which job, runs each job's coordinator, and drives each job's store from a thread of its own, so
 * that no call here but dispatcher_destroy ever waits for a disk. The caller owns the loop:
 *
 *     for (;;) {
 *         dispatcher_wait(dispatcher, others, other_count);
 *         dispatcher_poll(dispatcher);
 *     }
 *
 * It reaches the outside only through its transport, its clock and each job's `struct job_store`,
 * so a simulation can replace all three.
 *
 * Not thread-safe. Callbacks run within dispatcher_poll, and may call anything but that and
 * dispatcher_destroy. Strings and headers in what it reports last until the next poll. */
#pragma once

#include "daemon/dispatch/job_store.h"
#include "daemon/dispatch/options.h"

enum {
    DISPATCHER_WAIT_DESCRIPTORS = TRANSPORT_WAIT_DESCRIPTORS - 1,
};

struct dispatcher;

/* Borrows the transport, from which nothing else may receive. */
struct dispatcher *dispatcher_create(struct transport *transport,
                                     const struct dispatcher_options *options, struct error *error);

/* Withdraws every job, and waits for their last commits. No callback runs. Accepts NULL. */
void dispatcher_destroy(struct dispatcher *dispatcher);

/* As transport_wait, for as long as the dispatcher has nothing to do: at most about 0.1 s. */
void dispatcher_wait(struct dispatcher *dispatcher, struct pollfd *others, size_t other_count);

/* Cuts the next wait short, for a store that has news and no thread of its own. */
void dispatcher_wake(struct dispatcher *dispatcher);

/* Handles the messages that have arrived, and whatever is due. */
void dispatcher_poll(struct dispatcher *dispatcher);

/* Serves a sealed store, which the caller must not touch until the job has ended. Its id is that of
 * its seal. A job of that id that has ended is forgotten; one that has not is an error. On failure
 * the store stays the caller's. */
bool dispatcher_add_job(struct dispatcher *dispatcher, struct store *store,
                        const struct job_options *options, struct error *error);

/* As dispatcher_add_job, but it takes any kind of store. No job of that id may be listed. */
void dispatcher_add_job_store(struct dispatcher *dispatcher, struct job_store *store,
                              const struct job_options *options);

/* Takes the owner, the priorities and the tags from `options`. Does nothing to a job that is
 * unknown. */
void dispatcher_update_job(struct dispatcher *dispatcher, const char *job_id,
                           const struct job_options *options);

/* Stops serving a job. The results that have arrived are committed, and then it has ended. Does
 * nothing to a job that is unknown or has ended. */
void dispatcher_withdraw_job(struct dispatcher *dispatcher, const char *job_id);

/* Takes a job that has ended off the list. Does nothing to any other. */
void dispatcher_forget_job(struct dispatcher *dispatcher, const char *job_id);

/* Jobs are listed in the order they were added. An endless one can only be found by its id. */
size_t dispatcher_job_count(const struct dispatcher *dispatcher);
struct job_report dispatcher_job_at(const struct dispatcher *dispatcher, size_t position);
bool dispatcher_find_job(const struct dispatcher *dispatcher, const char *job_id,
                         struct job_report *out);
struct job_supply dispatcher_job_supply(const struct dispatcher *dispatcher, const char *job_id);

size_t dispatcher_worker_count(const struct dispatcher *dispatcher);
struct worker_report dispatcher_worker_at(const struct dispatcher *dispatcher, size_t position);

/* Has the workers of that name, or with NULL all of them, finish what they hold and leave; and so
 * any that replace them after a crash. Returns how many there are. */
size_t dispatcher_drain_worker(struct dispatcher *dispatcher, const char *name);

/* The same for the workers of that host. */
size_t dispatcher_drain_host(struct dispatcher *dispatcher, const char *host);

/* For a supervisor in this process. Poll first, so that the worker's last results count. */
void dispatcher_worker_ended(struct dispatcher *dispatcher, peer_id worker, bool crashed);

struct dispatch_counters dispatcher_counters(const struct dispatcher *dispatcher);
