/* Beam search: keep the continuations with the highest sums of scores. */
#include "decoding/search/beams.h"
#include "decoding/search/deterministic.h"

static bool is_chosen(const struct settings *settings)
{
    return settings->num_beams > 1;
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct beams *beams = state;
    struct beam_group *group = &beams->groups[0];

    for (size_t i = 0; i < group->live_count; i++) {
        if (beams_list_from_summary(beams, group, i, workspace)) {
            continue;
        }

        struct candidates set;
        if (!beams_score(beams, group, i, workspace, &set, error) ||
            !beams_list_options(beams, group, i, &set, error)) {
            return DECODER_FAILED;
        }
    }

    beams_offer_best(beams, group);
    return beams_end_step(beams, error);
}

const struct search search_beam = {
    .name = "beam search",
    .is_chosen = is_chosen,
    .reads = beams_reads,
    .check = beams_check,
    .is_deterministic = deterministic_always,
    .skips_filters = true,
    .ranks_results = true,
    .add_demand = beams_add_demand,
    .create = beams_create,
    .destroy = beams_destroy,
    .advance = advance,
    .output_count = beams_output_count,
    .output = beams_output,
};
