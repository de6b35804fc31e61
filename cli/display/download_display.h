/* Shows downloads on standard error: one line that is redrawn on a terminal, and otherwise a line
 * now and then. Small files pass in silence. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/files/hub.h"

struct download_display {
    bool is_terminal;
    bool line_is_open;
    uint64_t started_ms;
    uint64_t shown_ms;
    uint64_t resumed_bytes; /* how much of the file was there when its first bytes came */
};

/* Default options whose progress goes to `display`. */
struct hub_options download_display_start(struct download_display *display);

/* Ends the line that a failed download leaves open. */
void download_display_stop(struct download_display *display);
