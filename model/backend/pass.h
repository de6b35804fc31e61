/* One forward pass: a batch of rows, each one position of some sequence.
 *
 * Keys and values live in blocks of KV_BLOCK_TOKENS positions. Within each layer all rows store
 * theirs before any row attends, so a row may read what another row of the same pass writes.
 *
 * The cache is divided into groups of layers. Each group has blocks of its own, numbered from 0,
 * and a sequence has a table of them in each group.
 *
 * Recurrent layers keep no positions, but one state for all of a sequence so far. States are
 * numbered from 0 too, and each holds a part for every such layer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/tokens.h"

enum {
    KV_BLOCK_TOKENS = 16,
    CACHE_MAX_GROUPS = 4,
    PASS_SLOTS = 2, /* how many passes a device may have in flight */
};

typedef uint32_t block_id;

/* In a table, for positions that no row with that table sees, as they lie before its window. */
#define NO_BLOCK UINT32_MAX

/* One of a model's adapters, counted from 1. */
typedef uint16_t adapter_id;

enum {
    NO_ADAPTER = 0,
    MAX_ADAPTERS = 64,
};

struct pass_row {
    token_id token;
    uint32_t position;
    uint32_t table; /* where its sequence's blocks start, in each group's part of `blocks` */
    bool is_long;   /* its sequence has more tokens than the model's `short_length` */

    /* It is fastest if the rows of each stand together. */
    adapter_id adapter;
};

/* Consecutive rows of one sequence, which take its recurrent state from `from` to `to`. */
struct state_run {
    uint32_t first_row;
    uint32_t row_count;
    block_id from; /* NO_BLOCK for the zeros that a sequence starts with */
    block_id to;   /* it may be `from` */
};

struct pass {
    /* Below PASS_SLOTS, and 0 unless the backend is a device. No other pass in flight has it. What
     * the host reads of this pass lasts until the next one with the same slot begins. */
    size_t slot;

    const struct pass_row *rows;
    size_t row_count;

    /* [group_count][block_count]: for each group, the tables of all the sequences in turn. Entry i
     * of a table is for the positions from i × KV_BLOCK_TOKENS on. */
    const block_id *blocks;
    size_t group_count;
    size_t block_count;

    /* For a model with recurrent layers, every row is in one run. A run may read the state that an
     * earlier one writes. It writes a state that earlier ones use only to carry on their sequence.
     */
    const struct state_run *state_runs;
    size_t state_run_count;

    /* The rows whose final hidden state is wanted. With adapters, this and `scored` must rise. */
    const uint32_t *outputs;
    size_t output_count;

    /* Those outputs whose logits are wanted too, as indices into `outputs`. */
    const uint32_t *scored;
    size_t scored_count;

    /* For each of those, a token of the vocabulary whose logit its summary is to hold. */
    const token_id *named;
};

static inline const block_id *pass_table(const struct pass *pass, size_t group, size_t row)
{
    return pass->blocks + group * pass->block_count + pass->rows[row].table;
}

/* The adapter of row `index` of an operation on `count` rows, which are all those of the pass, its
 * outputs or its scored outputs. Two of these lists that have the same length are the same. */
static inline adapter_id pass_adapter(const struct pass *pass, size_t count, size_t index)
{
    if (count == pass->row_count) {
        return pass->rows[index].adapter;
    }

    size_t output = count == pass->output_count ? index : pass->scored[index];
    return pass->rows[pass->outputs[output]].adapter;
}
