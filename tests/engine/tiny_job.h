/* Jobs of the tiny models, for tests that drive an engine. */
#pragma once

#include "base/buffer.h"
#include "engine/engine.h"

/* The header of a GPT-2 job with one point and no settings, for the caller to free. */
Sheaf__JobHeader *tiny_job_seal(void);

/* The same for the tiny Qwen3.5, which has recurrent layers. */
Sheaf__JobHeader *tiny_job_seal_recurrent(void);

/* The same for a copy of the tiny Llama in `folder`. Its rotary positions allow any context. */
Sheaf__JobHeader *tiny_job_seal_llama(const char *folder, int context_length);

/* The least memory in which an engine opens, to within `margin_bytes`. */
size_t tiny_job_least_memory(const Sheaf__JobHeader *header, size_t threads, size_t margin_bytes);

/* Appends a result's bytes, without its provenance. */
void tiny_job_pack(const Sheaf__Result *result, struct buffer *out);
