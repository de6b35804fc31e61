/* A draft model. It applies the item's own source, rules and noise to its own logits, so it picks
 * the target's token as often as two such coupled draws can (Daliri, Musco and Suresh, 2024). */
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "decoding/draft/drafter.h"
#include "decoding/search/draw.h"

struct model_drafter {
    const struct method *method;
    struct source source;  /* closed for good once the draft model cannot follow the text */
    struct sequence guess; /* the item's sequence, and then the proposals */
    size_t confirmed;      /* how much of the lanes' output is known to be the item's */
    size_t depth;
};

static bool is_chosen(const struct settings *settings)
{
    return settings->draft_model != NULL;
}

static void add_demand(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT], size_t output_count,
                       struct decoder_demand *demand)
{
    source_add_demand(request, shapes, LANE_DRAFT, 1, output_count, demand);
}

static void *create(const struct method *method)
{
    struct model_drafter *drafter = memory_allocate(1, sizeof *drafter);
    drafter->method = method;
    sequence_init(&drafter->guess, &method->plan);

    /* A prompt that only the target can read leaves the source closed. */
    struct error ignored;
    source_open(&drafter->source, &method->request, method->host, LANE_DRAFT, &ignored);
    return drafter;
}

static void destroy(void *state)
{
    struct model_drafter *drafter = state;
    source_close(&drafter->source);
    sequence_free(&drafter->guess);
    free(drafter);
}

static struct draft_price price(const void *state, const struct sequence *sequence)
{
    const struct model_drafter *drafter = state;
    const struct lane_model_shape *shapes = drafter->method->host->shapes;

    /* Its lanes have been run only if it has drafted, and then as far as its last guess. */
    size_t read = drafter->depth > 0 ? drafter->guess.history.count + 1 : 0;
    size_t count = sequence->history.count;
    return (struct draft_price){
        .weight_share =
            (double)shapes[LANE_DRAFT].weight_bytes / (double)shapes[LANE_TARGET].weight_bytes,
        .catch_up_rows = count - size_min(read, count),
    };
}

/* Makes the lanes hold the item's output, keeping the earlier proposals that came true. */
static bool follow(struct model_drafter *drafter, const struct sequence *sequence)
{
    struct source *source = &drafter->source;
    if (source->lane_count == 0 || sequence->count >= source_output_limit(source)) {
        return false;
    }

    const token_id *output = sequence_output_ids(sequence);
    const token_id *guessed = sequence_output_ids(&drafter->guess);
    size_t held = size_min(source_output_count(source), sequence->count);
    size_t kept = drafter->confirmed;
    while (kept < held && guessed[kept] == output[kept]) {
        kept++;
    }
    source_truncate(source, kept);

    for (size_t i = kept; i < sequence->count; i++) {
        source_append(source, output[i]);
    }
    source_mark(source);
    drafter->confirmed = sequence->count;
    return true;
}

static enum draft_state begin(void *state, const struct sequence *sequence, size_t depth,
                              struct token_list *proposals)
{
    (void)proposals;
    struct model_drafter *drafter = state;
    if (!follow(drafter, sequence)) {
        source_close(&drafter->source);
        return DRAFT_COMPLETE;
    }

    drafter->depth = size_min(depth, source_output_limit(&drafter->source) - sequence->count);
    sequence_copy(&drafter->guess, sequence);
    source_want(&drafter->source, 1);
    return DRAFT_WAITING;
}

static enum draft_state resume(void *state, struct workspace *workspace,
                               struct token_list *proposals)
{
    struct model_drafter *drafter = state;

    token_id id = 0;
    struct error dead_end;
    if (!draw_token(drafter->method, &drafter->source, 0, &drafter->guess, workspace, &id,
                    &dead_end)) {
        return DRAFT_COMPLETE;
    }

    token_list_push(proposals, id);
    if (proposals->count == drafter->depth || drafter->guess.finish_reason != FINISH_NONE) {
        return DRAFT_COMPLETE;
    }

    source_append(&drafter->source, id);
    source_want(&drafter->source, 1);
    return DRAFT_WAITING;
}

const struct drafter drafter_model = {
    .name = "model",
    .is_chosen = is_chosen,
    .add_demand = add_demand,
    .create = create,
    .destroy = destroy,
    .price = price,
    .begin = begin,
    .resume = resume,
};
