/* Runs sequences through a CPU backend's attention, in passes of random sizes. */
#pragma once

#include "tests/model/backend/sequences.h"
#include "tests/model/conformance/rig.h"

/* Fails the test, with that name, unless every result has the expected bits. The rig must have no
 * cache yet, and its seed decides the passes. */
void replay_sequences(struct rig *rig, const char *name, const struct sequences *sequences);
