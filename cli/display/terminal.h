/* Printing text that came from users or models, so that it cannot drive the terminal or forge a
 * line of a log: control characters are shown as escapes such as \x1b, and invalid UTF-8 as
 * U+FFFD. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#include <jansson.h>

/* Writes "sheaf: ", the message on one line, and a newline to standard error. */
void terminal_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says a warning, as the `warn` of a prompt_listener. It needs no context. */
void terminal_warn(void *context, const char *message);

/* Says why a command failed. */
void terminal_say_error(const char *message);

/* Writes JSON text to standard output, escaping what some readers take for the end of a line. */
void terminal_print_json(const char *json);
void terminal_print_value(const json_t *value);

/* Writes text that may span lines: newlines and tabs pass as they are. */
void terminal_write_text(FILE *stream, const char *text, size_t size);

/* Writes text as part of one line: newlines and tabs are escaped too. */
void terminal_write_inline(FILE *stream, const char *text, size_t size);

/* The same to standard output, between two trusted texts. */
void terminal_print_inline(const char *before, const char *text, const char *after);

/* The same for an object's field. If that is no string, nothing at all is printed. */
void terminal_print_field(const char *before, const json_t *object, const char *key,
                          const char *after);

/* Writes text between double quotes so that every byte can be told: besides control characters,
 * quotes, backslashes, invisible characters and unusual spaces are escaped, and a byte that is no
 * part of a character is \xNN. */
void terminal_write_quoted(FILE *stream, const char *text, size_t size);
