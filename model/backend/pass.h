/* One forward pass: a batch of rows, each one position of some sequence.
 *
 * Keys and values live in blocks of KV_BLOCK_TOKENS positions. Within each layer all rows store
 * theirs before any row attends, so a row may read what another row of the same pass writes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/tokens.h"

enum {
    KV_BLOCK_TOKENS = 16,
    PASS_SLOTS = 2, /* how many passes a device may have in flight */
};

typedef uint32_t block_id;

struct pass_row {
    token_id token;
    uint32_t position;
    uint32_t table; /* where its sequence's blocks start in the pass's `blocks` */
};

struct pass {
    /* Below PASS_SLOTS, and 0 unless the backend is a device. No other pass in flight has it. What
     * the host reads of this pass lasts until the next one with the same slot begins. */
    size_t slot;

    const struct pass_row *rows;
    size_t row_count;

    /* The block tables of all the sequences, one after another. */
    const block_id *blocks;
    size_t block_count;

    /* The rows whose final hidden state is wanted. */
    const uint32_t *outputs;
    size_t output_count;

    /* Those outputs whose logits are wanted too, as indices into `outputs`. */
    const uint32_t *scored;
    size_t scored_count;

    /* For each of those, a token of the vocabulary whose logit its summary is to hold. */
    const token_id *named;
};
