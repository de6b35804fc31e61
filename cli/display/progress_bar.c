#include "cli/display/progress_bar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/display/terminal.h"

enum {
    BAR_INTERVAL_MS = 200,
    LINE_INTERVAL_MS = 10 * 1000,
    BAR_CELLS = 24,
    DEFAULT_COLUMNS = 80,
};

static uint64_t interval_ms(const struct progress_bar *bar)
{
    return bar->is_terminal || log_is_json() ? BAR_INTERVAL_MS : LINE_INTERVAL_MS;
}

struct progress_bar progress_bar_start(struct totals totals)
{
    const char *terminal = getenv("TERM");
    struct progress_bar bar = {
        .at_start = totals,
        .is_terminal =
            isatty(STDERR_FILENO) && !log_is_json() && !(terminal && strcmp(terminal, "dumb") == 0),
        .done = totals.done,
    };
    bar.next_ms = clock_now_ms() + interval_ms(&bar);
    return bar;
}

static void append_duration(struct buffer *out, double seconds)
{
    uint64_t whole = seconds < 1 ? 1 : (uint64_t)seconds;

    if (whole >= 3600) {
        buffer_append_format(out, "%" PRIu64 "h%02" PRIu64 "m", whole / 3600, whole / 60 % 60);
    } else if (whole >= 60) {
        buffer_append_format(out, "%" PRIu64 "m%02" PRIu64 "s", whole / 60, whole % 60);
    } else {
        buffer_append_format(out, "%" PRIu64 "s", whole);
    }
}

static void describe(const struct progress_bar *bar, struct totals totals, uint64_t ready_ms,
                     struct buffer *out)
{
    buffer_append_format(out, "%" PRIu64 "/%" PRIu64 " results", totals.done, totals.total);
    if (totals.failed > 0) {
        buffer_append_format(out, ", %" PRIu64 " failed", totals.failed);
    }

    if (ready_ms == 0) {
        buffer_append_string(out, ", loading the model");
        return;
    }
    if (totals.done <= bar->at_start.done || bar->done_ms <= ready_ms) {
        buffer_append_string(out, ", generating");
        return;
    }

    /* Results come in bursts. Measured up to the last one, the rate holds still between them. */
    double seconds = (double)(bar->done_ms - ready_ms) / 1e3;
    double results = (double)(totals.done - bar->at_start.done);
    double tokens = (double)(totals.completion_tokens - bar->at_start.completion_tokens);
    double waited_seconds = (double)(clock_now_ms() - bar->done_ms) / 1e3;

    buffer_append_format(out, ", %.0f tokens/s, ", tokens / seconds);
    append_duration(out, (double)(totals.total - totals.done) * seconds / results - waited_seconds);
    buffer_append_string(out, " left");
}

static void draw_bar(struct totals totals, const char *description)
{
    double fraction = (double)totals.done / (double)totals.total;

    struct buffer line = {0};
    buffer_append_byte(&line, '[');
    for (int cell = 0; cell < BAR_CELLS; cell++) {
        buffer_append_byte(&line, cell + 1 <= fraction * BAR_CELLS ? '#' : '-');
    }
    buffer_append_format(&line, "] %2d%% %s", (int)(fraction * 100), description);

    /* A line that wraps cannot be redrawn. In a narrow window, the words matter more. */
    struct winsize window;
    bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    int width = (is_known ? window.ws_col : DEFAULT_COLUMNS) - 1;

    fprintf(stderr, "\r%.*s\033[K", width, line.size <= (size_t)width ? line.data : description);
    buffer_free(&line);
}

void progress_bar_show(struct progress_bar *bar, struct totals totals, uint64_t ready_ms)
{
    uint64_t now_ms = clock_now_ms();
    if (totals.done != bar->done) {
        bar->done = totals.done;
        bar->done_ms = now_ms;
    }
    if (now_ms < bar->next_ms) {
        return;
    }
    bar->next_ms = now_ms + interval_ms(bar);

    struct buffer description = {0};
    describe(bar, totals, ready_ms, &description);
    if (bar->is_terminal) {
        draw_bar(totals, description.data);
    } else if (log_is_json()) {
        log_write_json("progress", description.data,
                       &(struct log_progress){totals.done, totals.total});
    } else {
        log_write(LOG_LEVEL_INFO, "%s", description.data);
    }

    bar->is_shown = bar->is_terminal;
    buffer_free(&description);
}

void progress_bar_stop(struct progress_bar *bar)
{
    if (bar->is_shown) {
        fputs("\r\033[K", stderr);
    }
    bar->is_shown = false;
}

int progress_bar_report_end(struct totals totals)
{
    terminal_say("done: %" PRIu64 " result%s, %" PRIu64 " failed, %" PRIu64
                 " prompt tokens, %" PRIu64 " completion tokens",
                 totals.done, totals.done == 1 ? "" : "s", totals.failed, totals.prompt_tokens,
                 totals.completion_tokens);
    if (totals.cut > 0) {
        terminal_say("%" PRIu64 " cut at max_tokens or the end of the context; to let %s go on, "
                     "give --update with a higher --max-tokens or a shorter prompt",
                     totals.cut, totals.cut == 1 ? "it" : "them");
    }
    terminal_say("digest %s", hash_format(totals.digest).digits);
    return totals.failed == 0 ? STATUS_DONE : STATUS_ROWS_FAILED;
}
