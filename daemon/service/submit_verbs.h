/* The requests that make a job. */
#pragma once

#include "daemon/service/call.h"

extern const struct verb verb_check;
extern const struct verb verb_upload;
extern const struct verb verb_submit;
