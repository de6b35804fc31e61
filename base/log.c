#include "base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/json.h"

enum {
    MESSAGE_BYTES = 2048
};

static bool is_printable(utf8proc_int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_ZL &&
           category != UTF8PROC_CATEGORY_ZP;
}

void log_append_escaped(struct buffer *out, const char *text)
{
    const utf8proc_uint8_t *next = (const utf8proc_uint8_t *)text;
    const utf8proc_uint8_t *end = next + strlen(text);

    while (next < end) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate(next, end - next, &character);
        if (size > 0 && is_printable(character)) {
            buffer_append(out, next, (size_t)size);
            next += size;
            continue;
        }

        if (*next == '\n') {
            buffer_append_string(out, "\\n");
        } else if (*next == '\t') {
            buffer_append_string(out, "\\t");
        } else {
            buffer_append_format(out, "\\x%02x", *next);
        }
        next++;
    }
}

static void append_time(struct buffer *line)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];

    clock_gettime(CLOCK_REALTIME, &now);
    gmtime_r(&now.tv_sec, &utc);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", &utc);
    buffer_append_format(line, "%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

bool log_is_json(void)
{
    const char *format = getenv("SHEAF_LOG_FORMAT");
    return format && strcmp(format, "json") == 0;
}

void log_write_json(const char *level, const char *message, const struct log_progress *progress)
{
    struct buffer escaped = {0};
    log_append_escaped(&escaped, message);

    struct buffer line = {0};
    buffer_append_string(&line, "{\"time\":\"");
    append_time(&line);
    buffer_append_format(&line, "\",\"level\":\"%s\",\"message\":", level);
    json_append_string(&line, buffer_string(&escaped), escaped.size);
    if (progress) {
        buffer_append_format(&line, ",\"done\":%" PRIu64 ",\"total\":%" PRIu64, progress->done,
                             progress->total);
    }
    buffer_append_string(&line, "}\n");

    fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
    buffer_free(&escaped);
}

void log_write(enum log_level level, const char *format, ...)
{
    static const char *const level_names[] = {
        [LOG_LEVEL_INFO] = "info",
        [LOG_LEVEL_WARNING] = "warning",
        [LOG_LEVEL_ERROR] = "error",
    };

    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    if (log_is_json()) {
        log_write_json(level_names[level], message, NULL);
        return;
    }

    /* A progress bar may occupy the terminal's last line. */
    struct buffer line = {0};
    if (isatty(STDERR_FILENO)) {
        buffer_append_string(&line, "\r\033[K");
    }

    append_time(&line);
    buffer_append_format(&line, " %s ", level_names[level]);
    log_append_escaped(&line, message);
    buffer_append_byte(&line, '\n');

    fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}
