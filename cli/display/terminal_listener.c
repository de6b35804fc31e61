#include "cli/display/terminal_listener.h"

#include "cli/display/terminal.h"

static void note(void *context, const char *message)
{
    (void)context;
    terminal_say("%s", message);
}

static void show_progress(void *context, struct totals totals, uint64_t ready_ms)
{
    struct terminal_listener *self = context;
    progress_bar_show(&self->bar, totals, ready_ms);
}

static void end_progress(void *context)
{
    struct terminal_listener *self = context;
    download_display_stop(&self->download);
    progress_bar_stop(&self->bar);
}

const struct listener *terminal_listener_start(struct terminal_listener *self)
{
    *self = (struct terminal_listener){
        .listener = {note, terminal_warn, show_progress, end_progress, .context = self}};
    self->listener.download = download_display_start(&self->download);
    return &self->listener;
}
