/* A report as one HTML page that needs no other file and no network. */
#pragma once

#include "base/buffer.h"

struct report;

/* Appends the whole page. */
void page_append(struct buffer *out, const struct report *report);
