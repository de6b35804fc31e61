/* Turning an item that has ended into Result messages. */
#pragma once

#include "engine/item.h"

/* Calls the listener with the item's outcome. */
void outcome_report(struct running_item *item, const struct job_models *models,
                    const struct engine_listener *listener);
