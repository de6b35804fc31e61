/* The contents of a batch's two files, from its job's store. Each request has a line in one of
 * them. Those that were answered, with a result or an error, are in the output file in the input's
 * order, since some clients read no other file and go by position. The error file has the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct batch_output {
    const char *job_folder;
    const char *model; /* as the answers call it */
    uint64_t created;  /* their time, in seconds since 1970 */
    uint64_t request_count;
    const char *code; /* why a request has no answer */
    const char *message;

    const char *output_path;
    const char *error_path; /* it is not made if it would be empty */
};

struct batch_tally {
    uint64_t completed;
    uint64_t failed; /* in either file */
    uint64_t prompt_tokens;
    uint64_t completion_tokens;
    uint64_t reasoning_tokens;
    uint64_t output_bytes;
    uint64_t error_bytes;
};

/* The contents are on the disk once it returns. */
bool batch_output_write(const struct batch_output *output, struct batch_tally *tally,
                        struct error *error);
