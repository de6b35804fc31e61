/* A number of bytes as a message shows it. */
#pragma once

#include <stddef.h>

struct size_text {
    char text[32];
};

/* Rounded down to MB, or to KB or bytes if that would leave 0. Units are powers of 1024. */
struct size_text size_text_format(size_t bytes);
