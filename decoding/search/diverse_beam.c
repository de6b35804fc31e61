/* Diverse beam search (Vijayakumar et al., 2018) with Hamming diversity: groups move in turn, and
 * each pays for the tokens that the groups before it have just chosen. */
#include <inttypes.h>

#include "decoding/search/beams.h"
#include "decoding/search/deterministic.h"

static bool is_chosen(const struct settings *settings)
{
    return settings->num_beams > 1 && settings->num_beam_groups > 1;
}

static bool check(const struct settings *settings, struct error *error)
{
    if (settings->num_beams % settings->num_beam_groups != 0) {
        return error_set(error, ERROR_BAD_SETTING,
                         "num_beam_groups must divide num_beams, but they are %" PRId64
                         " and %" PRId64,
                         settings->num_beam_groups, settings->num_beams);
    }
    if (settings->force_words.count > 0) {
        return error_set(error, ERROR_BAD_SETTING,
                         "force_words cannot be used with num_beam_groups");
    }
    if (settings->diversity_penalty == 0) {
        return error_set(error, ERROR_BAD_SETTING,
                         "num_beam_groups needs a diversity_penalty above 0, or all the groups "
                         "would find the same beams");
    }
    return beams_check(settings, error);
}

/* Groups stop as in transformers 4, the last version to have this search. */
static void *create(struct method *method, struct error *error)
{
    struct beams *beams = beams_create(method, error);
    beams->counts_stopped_offers = true;
    return beams;
}

/* Subtracts the penalty once for each beam of an earlier group that chose a token. */
static void penalise(const struct beams *beams, size_t group_index, struct candidates *set)
{
    float penalty = (float)beams->method->request.settings->diversity_penalty;
    for (size_t i = 0; i < group_index; i++) {
        const struct beam_group *earlier = &beams->groups[i];
        for (size_t j = 0; j < earlier->child_count; j++) {
            set->scores[beam_last_token(&earlier->children[j])] -= penalty;
        }
    }
    candidates_refresh(set);
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct beams *beams = state;

    for (size_t group_index = 0; group_index < beams->group_count; group_index++) {
        struct beam_group *group = &beams->groups[group_index];
        for (size_t i = 0; i < group->live_count; i++) {
            struct candidates set;
            if (!beams_score(beams, group, i, workspace, &set, error)) {
                return DECODER_FAILED;
            }

            /* Before the rules, as in transformers; repetition_penalty multiplies the result. */
            penalise(beams, group_index, &set);
            if (!beams_list_options(beams, group, i, &set, error)) {
                return DECODER_FAILED;
            }
        }
        beams_offer_best(beams, group);
    }
    return beams_end_step(beams, error);
}

const struct search search_diverse_beam = {
    .name = "diverse beam search",
    .is_chosen = is_chosen,
    .reads = beams_reads,
    .check = check,
    .is_deterministic = deterministic_always,
    .skips_filters = true,
    .ranks_results = true,
    .add_demand = beams_add_demand,
    .create = create,
    .destroy = beams_destroy,
    .advance = advance,
    .output_count = beams_output_count,
    .output = beams_output,
};
