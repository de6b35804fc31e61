/* The job that a command line describes, and its rows. If --out holds a job already, that fills in
 * what the command leaves unsaid, and if the command names no prompts, it gives the rows too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "cli/arguments.h"
#include "cluster/row_summary.h"
#include "job/prompts/prompts.h"
#include "job/spec.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"
#include "store/store.h"

/* Zero-initialise it. */
struct job_input {
    struct job_spec *spec;
    Sheaf__JobHeader *stored; /* NULL for a new job */
    Sheaf__JobHeader *header; /* once it is sealed */

    struct prompt_reader *reader; /* NULL when the rows are the stored job's */

    /* Stored rows are read through `store` if the caller sets it, having taken the folder. */
    struct store *store;
    struct database *database;
    Sheaf__Row *row;
    uint64_t row_count;

    struct row_summary summary; /* of the rows that were read once it was sealed */
};

/* Makes the quick checks, and downloads nothing. With `will_run`, a folder that another run holds
 * is an error, and a damaged one is healed. Close the input whether or not this succeeds. */
bool job_input_open(struct job_input *input, const struct arguments *arguments, bool will_run,
                    struct error *error);

/* Makes the header, downloading models if need be. */
bool job_input_seal(struct job_input *input, struct error *error);

/* As prompt_reader_next. */
bool job_input_next_row(struct job_input *input, const Sheaf__Row **row, struct error *error);

void job_input_close(struct job_input *input);
