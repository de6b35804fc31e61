/* Tensors that an architecture never asked for. Most mean that the weights are those of another
 * model than config.json describes, whose text would be wrong with no sign of it. */
#pragma once

#include "model/architecture/loader.h"

/* Fails the loader, which has been through a whole architecture with `read_names`, unless each such
 * tensor is a known leftover or an exact copy of a tied head. */
void unread_weights_refuse(struct loader *loader);
