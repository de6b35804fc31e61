/* The kinds of row that a job has, so that the defaults which apply to each can be shown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "row.pb-c.h"
#include "sheaf.pb-c.h"

enum {
    /* Of rows with settings of their own, only the first few variants are kept. */
    ROW_STATS_MAX_OVERRIDES = 8
};

/* Rows that generate text, and have the same defaults. */
struct row_variant {
    bool is_conversation;
    char *settings_json; /* NULL for rows that have none */
};

/* Zero-initialised is empty. */
struct row_stats {
    struct row_variant variants[2 + ROW_STATS_MAX_OVERRIDES];
    size_t variant_count;
    size_t override_count;
    uint64_t prompt_count;     /* of rows with a prompt or token ids, and no messages */
    uint64_t raw_prompt_count; /* those of them that are not made a message */
};

void row_stats_add(struct row_stats *stats, const Sheaf__Seal *seal, const Sheaf__Row *row);

void row_stats_free(struct row_stats *stats);
