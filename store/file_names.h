/* The files of a job folder. docs/results.md says what each holds. */
#pragma once

#define DATABASE_FILE "job.db"
#define HEADER_COPY_FILE "job.header"
#define STATUS_FILE "status.json"
#define RESULTS_FILE "results.pb"

/* The results.pb of a job that has since grown, kept until the job is complete again. */
#define RESULTS_FILE_EARLIER RESULTS_FILE ".earlier"

/* Job folders within it: the job that the last update replaced, and the two of an update under way.
 */
#define PREVIOUS_FOLDER "sheaf.previous"
#define INCOMING_FOLDER "sheaf.incoming"
#define OUTGOING_FOLDER "sheaf.outgoing"
