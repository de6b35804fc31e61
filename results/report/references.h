/* The references of rows, and the labels that references form when they are few. */
#pragma once

#include <stdbool.h>

#include "results/report/report_data.h"
#include "results/report/words.h"
#include "row.pb-c.h"

/* One row's references, of which an output may match any. */
struct references {
    char *steps; /* from a row's data to the job's `reference_field`; NULL if it names none */

    struct text *texts; /* none is empty, or has white space around it */
    size_t count;
    size_t capacity;
    json_t *strings; /* holds their bytes */

    bool is_malformed; /* the field is or holds an object, or holds a list; it then gives none */
};

void references_init(struct references *references, const Sheaf__JobHeader *header);

/* Replaces what `out` holds. */
void references_read(const Sheaf__Row *row, struct references *out);
void references_free(struct references *references);

/* The place of a trimmed text among them; `count` if it is none of them. */
size_t references_find(const struct references *references, struct text text);

/* The place of a trimmed text among the report's labels; `label_count` if it is none of them. */
size_t references_find_label(const struct report *report, struct text text);

/* Adds a new label in its sorted place. If it is one too many, or unlike a label, drops them all:
 * false. */
bool references_add_label(struct report *report, struct text reference);
