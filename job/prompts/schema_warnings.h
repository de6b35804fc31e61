/* Tells the user, once for a job, what its schemas say that is not enforced. They may be in its
 * settings, its sweep or its rows, as `json_schema` or as the parameters of `tools`. */
#pragma once

#include "base/number_map.h"
#include "job/prompts/prompt_stream.h"
#include "row.pb-c.h"

/* Zero-initialise it. */
struct schema_warnings {
    bool has_seen_job;
    size_t count;
    struct number_map seen_settings; /* by the hash of a row's settings */
};

void schema_warnings_note_row(struct schema_warnings *warnings, const struct prompt_stream *stream,
                              const Sheaf__Row *row);

void schema_warnings_free(struct schema_warnings *warnings);
