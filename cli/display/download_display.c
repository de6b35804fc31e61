#include "cli/display/download_display.h"

#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    MILLION_BYTES = 1000000,
    SHOW_FROM_BYTES = MILLION_BYTES,
    TERMINAL_INTERVAL_MS = 200,
    LOG_INTERVAL_MS = 10000,
};

static void append_pace(struct buffer *line, uint64_t received_bytes, uint64_t elapsed_ms,
                        uint64_t left_bytes)
{
    double bytes_per_second = 1000.0 * (double)received_bytes / (double)elapsed_ms;
    buffer_append_format(line, ", %.1f MB/s", bytes_per_second / MILLION_BYTES);

    if (left_bytes > 0) {
        unsigned long seconds = (unsigned long)((double)left_bytes / bytes_per_second);
        buffer_append_format(line, ", %lu:%02lu left", seconds / 60, seconds % 60);
    }
}

static void show(struct download_display *display, const char *file, uint64_t done_bytes,
                 uint64_t total_bytes)
{
    struct buffer line = {0};
    buffer_append_format(&line, "downloading %s: %.1f of %.1f MB", file,
                         (double)done_bytes / MILLION_BYTES, (double)total_bytes / MILLION_BYTES);

    uint64_t elapsed_ms = display->shown_ms - display->started_ms;
    if (elapsed_ms > 0 && done_bytes > display->resumed_bytes) {
        append_pace(&line, done_bytes - display->resumed_bytes, elapsed_ms,
                    total_bytes - done_bytes);
    }

    if (log_is_json()) {
        log_write_json("progress", line.data, &(struct log_progress){done_bytes, total_bytes});
    } else if (display->is_terminal) {
        /* Wrapping is off meanwhile, or a long line could not be redrawn in place. */
        fprintf(stderr, "\r\x1b[K\x1b[?7l%s\x1b[?7h", line.data);
        display->line_is_open = true;
    } else {
        fprintf(stderr, "sheaf: %s\n", line.data);
    }
    buffer_free(&line);
}

static void advance(void *context, const char *file, uint64_t done_bytes, uint64_t total_bytes)
{
    struct download_display *display = context;
    if (total_bytes < SHOW_FROM_BYTES) {
        return;
    }

    uint64_t now_ms = clock_now_ms();
    if (done_bytes == 0 || display->resumed_bytes == 0) {
        display->started_ms = now_ms;
        display->resumed_bytes = done_bytes;
    }

    uint64_t interval_ms =
        display->is_terminal || log_is_json() ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS;
    bool is_last = done_bytes == total_bytes;
    if (done_bytes == 0 || is_last || now_ms - display->shown_ms >= interval_ms) {
        display->shown_ms = now_ms;
        show(display, file, done_bytes, total_bytes);
    }
    if (is_last) {
        download_display_stop(display);
    }
}

struct hub_options download_display_start(struct download_display *display)
{
    *display = (struct download_display){.is_terminal = isatty(STDERR_FILENO) == 1};
    return (struct hub_options){.progress = advance, .progress_context = display};
}

void download_display_stop(struct download_display *display)
{
    if (display->line_is_open) {
        fputc('\n', stderr);
        display->line_is_open = false;
    }
}
