#include "base/size_text.h"

#include <stdio.h>

#include "base/bounds.h"

enum {
    KILOBYTE = 1 << 10
};

struct size_text size_text_format(size_t bytes)
{
    struct size_text out;
    if (bytes >= MEGABYTE) {
        snprintf(out.text, sizeof out.text, "%zu MB", bytes / MEGABYTE);
    } else if (bytes >= KILOBYTE) {
        snprintf(out.text, sizeof out.text, "%zu KB", bytes / KILOBYTE);
    } else {
        snprintf(out.text, sizeof out.text, "%zu byte%s", bytes, bytes == 1 ? "" : "s");
    }
    return out;
}
