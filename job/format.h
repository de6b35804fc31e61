/* The version of the format that a job's header records. */
#pragma once

#include <stdbool.h>

#include "base/version.h"
#include "sheaf.pb-c.h"

enum {
    /* Of the header, rows and results; see docs/reference/formats.md. */
    JOB_FORMAT_VERSION = 3,

    /* Of a job without a plug-in or variants, which releases that know neither can read. */
    JOB_PLAIN_FORMAT_VERSION = 2,
};

/* Format version 1 had no defaults beyond each setting's baseline, and read rows differently in a
 * few ways. A job that began in it keeps that behaviour, so that its results stay consistent. */
static inline bool job_is_version_1(const Sheaf__Seal *seal)
{
    return seal->defaults == NULL;
}

/* ERROR_BAD_INPUT, naming both versions, for a header of a newer format. */
static inline bool job_check_format(const Sheaf__JobHeader *header, struct error *error)
{
    return version_check("the job's header", header->format_version, JOB_FORMAT_VERSION, error);
}
