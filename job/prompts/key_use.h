/* Finds keys and settings of a job that affect none of its rows, and so are likely mistakes. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/spec.h"
#include "row.pb-c.h"

/* Zero-initialise it. */
struct key_use {
    bool has_good_row;
    bool generates;
    bool takes_system;
    bool has_used_field;
};

void key_use_note_row(struct key_use *use, const struct job_spec *spec, const Sheaf__Row *row);

/* After the last row of the file: ERROR_BAD_INPUT for the first such key or setting. */
bool key_use_check(const struct key_use *use, const struct job_spec *spec, struct error *error);
