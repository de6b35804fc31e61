#include "cli/display/text_width.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/utf8.h"

enum {
    DEFAULT_WIDTH = 100
};

static const char ellipsis[] = "...";

size_t text_width(const char *text)
{
    size_t width = 0;
    for (size_t offset = 0; text[offset] != '\0';) {
        width += (size_t)utf8proc_charwidth(utf8_next(text, &offset));
    }
    return width;
}

size_t text_page_width(void)
{
    struct winsize window = {0};
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return is_known ? window.ws_col : DEFAULT_WIDTH;
}

/* The bytes of the shortest start that is at least that wide, or of all the text. */
static size_t bytes_for_width(const char *text, size_t width)
{
    size_t offset = 0;
    for (size_t used = 0; used < width && text[offset] != '\0';) {
        used += (size_t)utf8proc_charwidth(utf8_next(text, &offset));
    }
    return offset;
}

/* The bytes of a start that is no wider, but has at least one character. */
static size_t bytes_within_width(const char *text, size_t width)
{
    size_t end = bytes_for_width(text, width + 1);
    utf8_previous(text, &end);
    return size_max(end, bytes_for_width(text, 1));
}

char *text_shorten(const char *text, size_t width)
{
    struct buffer escaped = {0};
    utf8_append_escaped(&escaped, text, strlen(text), false);
    const char *whole = buffer_string(&escaped);
    if (text_width(whole) <= width) {
        return buffer_take(&escaped);
    }

    size_t kept = width - size_min(width, strlen(ellipsis));
    size_t start_bytes = bytes_within_width(whole, kept / 2);
    const char *end = whole + bytes_for_width(whole, text_width(whole) - (kept - kept / 2));
    char *shortened = memory_format("%.*s%s%s", (int)start_bytes, whole, ellipsis, end);
    buffer_free(&escaped);
    return shortened;
}

size_t text_print_wrapped(const char *text)
{
    struct buffer escaped = {0};
    utf8_append_escaped(&escaped, text, strlen(text), false);
    const char *rest = buffer_string(&escaped);

    size_t lines = 1;
    for (size_t width = text_page_width(); *rest != '\0' && text_width(rest) > width; lines++) {
        size_t size = bytes_within_width(rest, width);
        const char *space = memrchr(rest, ' ', size + 1);
        printf("%.*s\n", (int)(space ? (size_t)(space - rest) : size), rest);
        rest = space ? space + 1 : rest + size;
    }
    printf("%s\n", rest);
    buffer_free(&escaped);
    return lines;
}
