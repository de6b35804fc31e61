/* The requests that fetch or change a job. */
#pragma once

#include "daemon/service/call.h"

extern const struct verb verb_fetch_rows;
extern const struct verb verb_fetch_results;
extern const struct verb verb_cancel;
extern const struct verb verb_resume;
extern const struct verb verb_retry;
extern const struct verb verb_remove;
