#include "cli/display/terminal.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <utf8proc.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/log.h"
#include "base/utf8.h"

static void write_escaped(FILE *stream, const char *text, size_t size, bool keeps_layout)
{
    struct buffer escaped = {0};
    utf8_append_escaped(&escaped, text, size, keeps_layout);
    fputs(buffer_string(&escaped), stream);
    buffer_free(&escaped);
}

static void say(const char *level, const char *label, const char *message)
{
    if (log_is_json()) {
        log_write_json(level, message, NULL);
        return;
    }

    /* One write, so that the lines of several processes do not mix. */
    struct buffer line = {0};
    utf8_append_escaped(&line, message, strlen(message), false);
    fprintf(stderr, "sheaf: %s%s\n", label, buffer_string(&line));
    buffer_free(&line);
}

void terminal_say(const char *format, ...)
{
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (size < 0) {
        abort();
    }

    say("info", "", message);
    free(message);
}

void terminal_print_json(const char *json)
{
    struct buffer line = {0};
    json_append_for_output(&line, json, strlen(json));
    puts(buffer_string(&line));
    buffer_free(&line);
}

void terminal_print_value(const json_t *value)
{
    char *text = json_to_text(value);
    terminal_print_json(text);
    free(text);
}

void terminal_warn(void *context, const char *message)
{
    (void)context;
    say("warning", "warning: ", message);
}

void terminal_say_error(const char *message)
{
    say("error", "", message);
}

void terminal_write_text(FILE *stream, const char *text, size_t size)
{
    write_escaped(stream, text, size, true);
}

void terminal_write_inline(FILE *stream, const char *text, size_t size)
{
    write_escaped(stream, text, size, false);
}

void terminal_print_inline(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    terminal_write_inline(stdout, text, strlen(text));
    fputs(after, stdout);
}

void terminal_print_field(const char *before, const json_t *object, const char *key,
                          const char *after)
{
    const json_t *text = json_object_get(object, key);
    if (json_is_string(text)) {
        fputs(before, stdout);
        terminal_write_inline(stdout, json_string_value(text), json_string_length(text));
        fputs(after, stdout);
    }
}

static bool is_invisible(utf8proc_int32_t point)
{
    switch (utf8proc_category(point)) {
    case UTF8PROC_CATEGORY_CC:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_CN:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
    case UTF8PROC_CATEGORY_ZS:
        return point != ' ';
    default:
        return utf8proc_get_property(point)->ignorable;
    }
}

static void write_character(FILE *stream, utf8proc_int32_t point, const char *bytes, size_t size)
{
    if (point == '\n' || point == '\t') {
        fputs(point == '\n' ? "\\n" : "\\t", stream);
    } else if (point == '"' || point == '\\') {
        fprintf(stream, "\\%c", point);
    } else if (!is_invisible(point)) {
        fwrite(bytes, 1, size, stream);
    } else if (size == 1) {
        fprintf(stream, "\\x%02x", (unsigned)point);
    } else {
        fprintf(stream, "\\u{%x}", (unsigned)point);
    }
}

void terminal_write_quoted(FILE *stream, const char *text, size_t size)
{
    fputc('"', stream);
    for (size_t at = 0; at < size;) {
        utf8proc_int32_t point = 0;
        utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text + at,
                                                   (utf8proc_ssize_t)(size - at), &point);
        if (length < 0) {
            fprintf(stream, "\\x%02x", (unsigned char)text[at++]);
        } else {
            write_character(stream, point, text + at, (size_t)length);
            at += (size_t)length;
        }
    }
    fputc('"', stream);
}
