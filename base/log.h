/* Logs on standard error, one line an entry:
 *
 *     2026-01-31T09:30:00.123Z warning worker node7:4242 was killed by signal 9
 *
 * Control characters and invalid UTF-8 are escaped, so a message may quote users' text. Each entry
 * is one write, so that threads and processes do not interleave. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Whether SHEAF_LOG_FORMAT is "json". Each line of standard error is then an object with `time`,
 * `level` and `message`, and whatever else writes there must use log_write_json. */
bool log_is_json(void);

struct log_progress {
    uint64_t done;
    uint64_t total;
};

/* `level` is "info", "warning", "error" or "progress". Only the last has a `progress`. */
void log_write_json(const char *level, const char *message, const struct log_progress *progress);

/* Appends `text` with \n, \t and \xNN in place of whatever could end a line or drive a terminal. */
void log_append_escaped(struct buffer *out, const char *text);
