/* Handing out work. */
#pragma once

#include "daemon/coordinator/state.h"

/* Marks a worker that may have room for more items, for the next grants_offer to consider. */
void grants_note(struct coordinator *self, struct lease_holder *holder);

/* Gives the noted workers what they have room for. */
void grants_offer(struct coordinator *self);

/* Once nothing waits, lets idle workers run copies of items that others have held for long: the
 * backup tasks of MapReduce (Dean and Ghemawat, 2004). The first result wins. */
void grants_copy_stragglers(struct coordinator *self);
