/* Starting items as an engine would, but without its models' weights: which of them would fail
 * before their first forward pass, and how much memory the others may take. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/tokens.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

struct engine_dry_run;

/* The header's seal may gain models afterwards, and must outlive the dry run. `max_batch` is 0
 * for the default. */
struct engine_dry_run *engine_dry_run_open(const Sheaf__JobHeader *header, size_t max_batch,
                                           struct error *error);

/* Accepts NULL. */
void engine_dry_run_close(struct engine_dry_run *dry_run);

/* Opens the models again if the seal has gained any, or new names for them. */
bool engine_dry_run_refresh(struct engine_dry_run *dry_run, struct error *error);

/* The size of each result that a row has under a point. */
struct dry_run_item {
    size_t prompt_tokens;
    size_t most_output_tokens;
    size_t records_per_token; /* log-probabilities asked for: the token's own, and alternatives */
    size_t records_per_prompt_token;
};

/* Starts one of the `item_count` items that a good row has under a point. The error is the one
 * that their results would hold. */
bool engine_dry_run_try(struct engine_dry_run *dry_run, const Sheaf__Row *row, uint32_t point_id,
                        uint32_t item_count, struct dry_run_item *out, struct error *error);

/* What the model reads for a row, with any continuation. Zero-initialise it. */
struct dry_run_prompt {
    struct token_list tokens;
    struct buffer text;     /* valid UTF-8, with the special tokens spelled out */
    size_t plain_spellings; /* how many special tokens it spells that are only text */
};

/* For a good row. Free the parts of `out` whether or not this succeeds. */
bool engine_dry_run_render(const struct engine_dry_run *dry_run, const Sheaf__Row *row,
                           uint32_t point_id, struct dry_run_prompt *out, struct error *error);

/* Upper estimates of a worker's `memory_bytes`, for the items tried so far. */
struct memory_need {
    size_t least_bytes;      /* to run the largest item alone */
    size_t full_batch_bytes; /* never to hold an item back */
};

struct memory_need engine_dry_run_memory(const struct engine_dry_run *dry_run, size_t threads);
