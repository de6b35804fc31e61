/* Reading a prompt file as far as the tokens of its rows. */
#pragma once

#include "job/models/models.h"
#include "job/plan.h"
#include "job/spec.h"

struct sealed_job {
    struct job_spec *spec;
    Sheaf__JobHeader *header;
    struct job_plan *plan;
    struct job_models *models;
};

/* Seals a job as fuzz_spec makes it, unless that has been done. It lasts for the process. */
void sealed_job_prepare(struct sealed_job *job, const char *json);

/* Reads the file that `spec` names, and renders each row for `job`. Whether it had a row that can
 * be run; if not, `error` has the last cause. */
bool read_and_render(const struct sealed_job *job, const struct job_spec *spec,
                     struct error *error);
