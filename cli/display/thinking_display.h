/* Advice for a job of a reasoning model in which outputs were cut. */
#pragma once

#include "sheaf.pb-c.h"
#include "store/totals.h"

/* Says nothing for any other job. */
void thinking_display_say(struct totals totals, const Sheaf__Seal *seal);

/* The same for the job in a folder, which may be NULL. */
void thinking_display_say_for(struct totals totals, const char *folder);
