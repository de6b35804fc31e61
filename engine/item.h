/* An item inside the engine, from its submission to its outcome. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "decoding/decoder.h"
#include "engine/lane_set.h"
#include "engine/submission.h"
#include "engine/variant_context.h"
#include "job/plan.h"
#include "job/render/render.h"

/* What every item of a job is run with. */
struct item_context {
    const struct job_plan *plan;
    const struct variant_context *variants;
    struct model_set *model_set;
};

enum item_state {
    ITEM_NEW,
    ITEM_STARTED, /* it has a decoder, whose lanes want something */
    ITEM_FINISHED,
    ITEM_FAILED,
};

/* What an item's recurrent states take, in most passes and at most. */
struct state_demand {
    size_t usual_bytes;
    size_t most_bytes;
};

struct running_item {
    TAILQ_ENTRY(running_item) in_queue;
    struct engine_item submitted; /* its row is `row` */
    Sheaf__Row *row;
    const struct job_models *models; /* of its point's variant, once it has started */
    enum item_state state;

    struct settings settings;
    struct rendered_prompt prompt;
    struct lane_set lanes;
    struct decoder *decoder;
    struct decoder_demand demand;
    struct state_demand states;
    bool must_finish; /* an output that is cut is an error */

    /* Set by the scheduler. */
    bool is_admitted;
    size_t slot;
    bool is_served; /* the coming passes give all that its lanes want */

    uint64_t started_ns;
    bool has_decoded;
    size_t cached_tokens;
    uint32_t preemptions;

    struct error error;
    size_t needed_bytes; /* when it failed for want of memory */
};

struct running_item *item_create(const struct engine_item *submitted);
void item_destroy(struct running_item *item);

/* Renders the prompt and makes the decoder; the item is then started or failed. */
void item_start(struct running_item *item, const struct item_context *context);

/* The most blocks that an item with this demand holds in one group of a model's cache, if a pass
 * has up to `max_rows` rows. */
size_t item_demanded_blocks(const struct decoder_demand *demand, enum lane_model model,
                            const struct cache_group *group, size_t max_rows);

/* Adds the states of its lanes on one model. */
void item_add_state_demand(const struct decoder_demand *demand, enum lane_model model,
                           const struct cache_shape *cache, struct state_demand *total);

/* Fails an item that does not fit in the cache even alone. */
void item_fail_for_memory(struct running_item *item);

/* Decodes from the outputs that its lanes were given. Different items may do so in parallel. */
void item_advance(struct running_item *item, struct workspace *workspace);

bool item_has_ended(const struct running_item *item);

/* The decoder's request for a rendered row. The caller adds noise, matchers and any explanation. */
struct decoder_request item_request(const Sheaf__Row *row, const struct settings *settings,
                                    const struct job_models *models,
                                    const struct rendered_prompt *prompt);
