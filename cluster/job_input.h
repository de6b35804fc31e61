/* A job as the command gave it, and its rows. If its folder holds a job already, that supplies the
 * keys and settings that the command omits and, unless prompts are named, the rows too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "cluster/listener.h"
#include "cluster/row_stats.h"
#include "job/prompts/prompts.h"
#include "job/resume.h"
#include "job/spec.h"
#include "store/heal/diagnosis.h"
#include "store/intake/intake.h"

/* The caller sets the first four members and zeroes the rest. Close it even after a failure. */
struct job_input {
    struct job_spec *spec; /* owned */
    const struct listener *listener;
    bool retry_failed;
    bool is_update; /* the job replaces the stored one, if there is one */

    struct diagnosis diagnosis;
    Sheaf__JobHeader *stored; /* NULL for a new job */
    Sheaf__JobHeader *header; /* once it is sealed */

    struct prompt_reader *reader; /* NULL when the rows are the stored job's */

    /* Stored rows are read through `store` if the caller sets it, having locked the folder. */
    struct store *store;
    struct database *database;
    Sheaf__Row *row;
    uint64_t row_count;

    struct row_stats stats; /* of the rows that were read once it was sealed */
};

/* Fills in the spec from the job in its folder, if there is one. With `will_run`, a folder that
 * another run holds is an error, and damage is looked for. */
bool job_input_read_folder(struct job_input *input, struct job_overrides overrides, bool will_run,
                           struct error *error);

/* Once the spec is complete: heals any damage, and opens the prompts. It downloads no model. */
bool job_input_open_rows(struct job_input *input, struct error *error);

/* Tells a reader whether the sealed job takes prompts as chat, which decides what fields mean. */
void job_input_tell_reader(struct prompt_reader *reader, const Sheaf__Seal *seal);

/* Makes the header, downloading models if need be. */
bool job_input_seal(struct job_input *input, struct error *error);

/* For taking these rows into a store. It borrows from the input. */
struct intake_options job_input_intake_options(const struct job_input *input);

/* Tells the listener what a sealed intake keeps, if it is an update's. */
void job_input_note_update(const struct job_input *input, const struct intake *intake);

/* As prompt_reader_next. */
bool job_input_next_row(struct job_input *input, const Sheaf__Row **row, struct error *error);

/* Reads on to the row with this id or, if that is NULL, with this index. */
const Sheaf__Row *job_input_find_row(struct job_input *input, const char *id, size_t index,
                                     struct error *error);

/* As job_input_seal, for a job of this one row: the seal gains the models that the row names. */
bool job_input_seal_row(struct job_input *input, const Sheaf__Row *row, struct error *error);

void job_input_close(struct job_input *input);
