/* Reading all of a job's folder, to find what is damaged. It changes nothing, but for undoing a
 * commit that a crash cut short. */
#pragma once

#include <stdbool.h>

#include "sheaf.pb-c.h"

struct diagnosis {
    bool rebuilds_store; /* job.db is damaged, missing, or has less than results.pb */
    bool rejects_results_file;

    /* With `rebuilds_store`: the job's header, without totals, from a file that has it intact. */
    Sheaf__JobHeader *header;
};

/* It finds nothing in a folder that is locked, holds no job, cannot be read, or has no intact
 * header left. store_open then says what is wrong with it. */
struct diagnosis diagnosis_make(const char *folder);

bool diagnosis_is_healthy(const struct diagnosis *diagnosis);

void diagnosis_free(struct diagnosis *diagnosis);
