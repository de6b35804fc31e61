/* One job's coordinator: which worker holds which items, and what to do when one fails.
 *
 * It is a state machine without I/O. Events and the time go in, and effects come out for the caller
 * to perform. It knows items only by number. Events that stem from messages may be lost, late or
 * repeated; since work done twice gives the same results, the worst outcome is wasted work.
 * Not thread-safe. */
#pragma once

#include "daemon/coordinator/events.h"

struct coordinator;

/* The work is items [0, item_count) without those `finished`. */
struct coordinator *coordinator_create(uint64_t item_count, const struct range_set *finished,
                                       const struct coordinator_options *options);

/* Accepts NULL. */
void coordinator_destroy(struct coordinator *coordinator);

void coordinator_handle(struct coordinator *coordinator, const struct event *event,
                        uint64_t now_ms);

/* Takes the oldest effect; false when there is none. Take them all after each tick. */
bool coordinator_next_effect(struct coordinator *coordinator, struct effect *out);

/* Which attempt at an unfinished item is under way, from 1. */
uint32_t coordinator_attempt(const struct coordinator *coordinator, uint64_t item);

/* Whether the worker holds the item, and its results have not arrived. */
bool coordinator_awaits_item(const struct coordinator *coordinator, peer_id worker, uint64_t item);

/* How many such items the worker has. */
uint64_t coordinator_items_held(const struct coordinator *coordinator, peer_id worker);

/* Whether any unfinished item is without a worker. */
bool coordinator_has_waiting_items(const struct coordinator *coordinator);

/* Whether one of them may fit in a worker with so much memory. */
bool coordinator_has_items_for(const struct coordinator *coordinator, uint64_t memory_bytes);

/* Whether only items that crashed a worker are left, and another slot is testing them. */
bool coordinator_awaits_another(const struct coordinator *coordinator, uint64_t slot);

/* Whether an item waits that only some workers can settle, and this is one of them. */
bool coordinator_awaits_worker(const struct coordinator *coordinator, uint64_t slot,
                               uint64_t memory_bytes);

/* For how much longer the worker of a slot is set aside, for crashing more than others; or 0. */
uint64_t coordinator_set_aside_ms(const struct coordinator *coordinator, uint64_t slot);

/* Whether every item is stored and committed. */
bool coordinator_is_done(const struct coordinator *coordinator);
