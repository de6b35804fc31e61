/* A plain way to make what a device makes of a row of logits. */
#pragma once

#include <stddef.h>

#include "base/logit_summary.h"

/* Lists up to `most_listed` tokens. Its total has the bits that the host finds in the whole row. */
void summary_make(const float *logits, size_t count, token_id named, size_t most_listed,
                  struct logit_summary *out);
