/* The listener that shows on standard error what cluster/ reports. */
#pragma once

#include "cli/display/download_display.h"
#include "cli/display/progress_bar.h"
#include "cluster/listener.h"

struct terminal_listener {
    struct listener listener;
    struct download_display download;
    struct progress_bar bar; /* for the caller to start before a job is computed */
};

/* The result points into `self`. */
const struct listener *terminal_listener_start(struct terminal_listener *self);
