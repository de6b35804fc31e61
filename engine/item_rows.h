/* Puts the rows that a running item needs into the batches of its slot. In each step, the scheduler
 * calls these in the order given. Not thread-safe. */
#pragma once

#include "engine/item.h"

void item_rows_begin(struct running_item *item);

/* Lets a lane reuse what other lanes have computed. True if it then needs blocks and rows of its
 * own, and its batch has room. */
bool item_rows_share(struct running_item *item, size_t lane);

/* False when the cache has no blocks for those rows. */
bool item_rows_reserve(struct running_item *item, size_t lane);

/* For a lane that has reserved its blocks: adds as much of its prefix as fits. */
void item_rows_add_prefix(struct running_item *item, size_t lane);

/* Adds the rows whose outputs its lanes want, and sets and returns `is_served`. Outputs last for
 * only one step, so it adds all of those rows or none. */
bool item_rows_serve(struct running_item *item);
