/* Logs on standard error, one line an entry:
 *
 *     2026-01-31T09:30:00.123Z warning worker node7:4242 was killed by signal 9
 *
 * Control characters and invalid UTF-8 are escaped, so a message may quote users' text. Each entry
 * is one write, so that threads and processes do not interleave. */
#pragma once

#include "base/buffer.h"

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Appends `text` with \n, \t and \xNN in place of whatever could end a line or drive a terminal. */
void log_append_escaped(struct buffer *out, const char *text);
