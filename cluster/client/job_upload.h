/* Sending a job and its rows to a daemon. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/hash.h"
#include "cluster/client/client.h"
#include "job/prompts/prompts.h"
#include "job/spec.h"

struct submit_options {
    const char *tag;
    const char *updated_job_id; /* or NULL */
    Sheaf__Request request;     /* the last one, without its submission */
};

struct submit_reply {
    struct hash_text job_id;
    bool was_known; /* the daemon had the job already */

    /* Each is the caller's to free, and may be NULL. */
    Sheaf__JobHeader *header; /* as the daemon sealed it */
    char *update_summary;
};

/* The rows are first copied to a temporary file, so that any part of them can be sent again. */
bool job_upload(struct client *client, const struct job_spec *spec, struct prompt_reader *reader,
                const struct submit_options *options, struct submit_reply *out,
                struct error *error);
