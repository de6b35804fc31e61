/* Running a job on this host, in three steps: store its rows, compute what remains, and deliver the
 * results. A step that a signal interrupts sets `report.signal`. */
#pragma once

#include <stdio.h>

#include "cluster/job_input.h"
#include "cluster/local_cluster.h"
#include "cluster/scratch.h"

/* The caller seals `input`, fills `cluster` but for its listener and private endpoint, and zeroes
 * the rest. */
struct run_job {
    struct job_input input;
    struct cluster_options cluster;

    struct scratch scratch;
    struct store *store;
    struct cluster_report report;
};

/* Opens the job's folder, or a temporary one. After a signal it is false, and sets no error. */
bool run_job_store_rows(struct run_job *run, struct error *error);

bool run_job_compute(struct run_job *run, struct error *error);

/* Writes results.pb or, for a job without a folder, the text to `stream`. */
bool run_job_deliver(struct run_job *run, FILE *stream, struct error *error);

/* Closes the input too. */
void run_job_close(struct run_job *run);
