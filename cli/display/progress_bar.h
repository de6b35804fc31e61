/* A job's progress on standard error: a bar that is redrawn on a terminal, and otherwise a line now
 * and then. Rates count from the moment that the first worker was ready. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "store/store.h"

struct progress_bar {
    struct totals at_start;
    bool is_terminal;
    bool is_shown;
    uint64_t next_ms; /* when to show it next */

    uint64_t done;    /* as last seen */
    uint64_t done_ms; /* when it last changed */
};

struct progress_bar progress_bar_start(struct totals totals);

/* Call it often. `ready_ms` is by clock_now_ms, and 0 while the model is still loading. */
void progress_bar_show(struct progress_bar *bar, struct totals totals, uint64_t ready_ms);

/* Erases the bar. */
void progress_bar_stop(struct progress_bar *bar);

/* Prints a complete job's totals and digest, and returns the exit status for them. */
int progress_bar_report_end(struct totals totals);
