/* The `reference` field of rows, and the labels that references form when they are few. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "daemon/report/report.h"
#include "daemon/report/words.h"
#include "row.pb-c.h"

/* The row's reference without white space around it, held in `room`; empty if it has none. */
struct text references_read(const Sheaf__Row *row, struct buffer *room);

/* The place of a trimmed text among the report's labels; `label_count` if it is none of them. */
size_t references_find_label(const struct report *report, struct text text);

/* Adds a new label in its sorted place, and empties the confusion tables, in which it would have
 * been counted as no label. If it is one too many, or unlike a label, drops them all: false. */
bool references_add_label(struct report *report, struct text reference);
