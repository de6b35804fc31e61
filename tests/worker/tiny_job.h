/* Jobs of the tiny GPT-2, for tests that drive an engine. */
#pragma once

#include "base/buffer.h"
#include "worker/engine.h"

/* The header of a job with one point and no settings, for the caller to free. */
Sheaf__JobHeader *tiny_job_seal(void);

/* Appends a result's bytes, without its provenance. */
void tiny_job_pack(const Sheaf__Result *result, struct buffer *out);
