/* Fitting text to the terminal. Widths are in its columns. */
#pragma once

#include <stddef.h>

/* Of valid UTF-8. */
size_t text_width(const char *text);

/* That of the terminal on standard output, or 100 without one. */
size_t text_page_width(void);

/* The text with control characters escaped, and with "..." for as much of its middle as it must
 * lose. The caller frees it. */
char *text_shorten(const char *text, size_t width);

/* Prints a paragraph with control characters escaped, and returns the number of lines. */
size_t text_print_wrapped(const char *text);
