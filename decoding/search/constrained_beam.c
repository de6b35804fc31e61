/* Constrained beam search by dynamic beam allocation (Post and Vilar, 2018). Candidates fall into
 * banks by how many tokens they still need for their phrases, and the banks take turns to fill the
 * beam, so that likely text and forced text both go on.
 *
 * Unlike the paper, it drops a candidate that has too few tokens left for its phrases. So no beam
 * is wasted near the end, and only a ban or a stop can make the search fail. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/search/beams.h"
#include "decoding/search/deterministic.h"
#include "decoding/search/phrases.h"

struct candidate {
    size_t parent;
    struct alternative option;
    double sum;
    struct phrase_progress progress; /* `remaining` names its bank */
};

struct constrained {
    struct beams beams;
    struct phrases phrases;
    token_id *advancing; /* [phrases.token_count] */

    /* Those of this step that have not been offered yet. */
    struct candidate *candidates;
    size_t candidate_count;
    size_t candidate_capacity;
};

static bool is_chosen(const struct settings *settings)
{
    return settings->num_beams > 1 && settings->force_words.count > 0;
}

static void destroy(void *state)
{
    struct constrained *search = state;
    free(search->candidates);
    free(search->advancing);
    phrases_free(&search->phrases);
    beams_free(&search->beams);
    free(search);
}

static bool check_room(const struct phrases *phrases, size_t token_limit, struct error *error)
{
    size_t cost = phrases_cost(phrases, 0);
    if (cost > token_limit) {
        return error_set(error, ERROR_NO_CANDIDATES,
                         "force_words needs %zu tokens, but max_tokens and the context allow %zu",
                         cost, token_limit);
    }
    return true;
}

static void *create(struct method *method, struct error *error)
{
    struct constrained *search = memory_allocate(1, sizeof *search);
    beams_init(&search->beams, method);
    if (!phrases_init(&search->phrases, &method->request, error) ||
        !check_room(&search->phrases, method->plan.token_limit, error)) {
        destroy(search);
        return NULL;
    }

    search->advancing = memory_allocate(search->phrases.token_count, sizeof *search->advancing);
    return search;
}

static void add_candidate(struct constrained *search, size_t parent, struct alternative option)
{
    const struct beam *beam = &search->beams.groups[0].live[parent];
    const struct sequence *sequence = &beam->sequence;
    struct phrase_progress progress =
        phrases_progress(&search->phrases, sequence, beam->marks, option.id);
    if (sequence->count + 1 + progress.remaining > sequence->plan->token_limit) {
        return;
    }

    search->candidates = memory_grow(search->candidates, &search->candidate_capacity,
                                     search->candidate_count + 1, sizeof *search->candidates);
    search->candidates[search->candidate_count++] = (struct candidate){
        .parent = parent,
        .option = option,
        .sum = beam->sum + option.logprob,
        .progress = progress,
    };
}

/* Adds the best token that leaves the last word as it is, in case all the options lengthen it. */
static void add_word_ending(struct constrained *search, size_t parent, const struct candidates *set)
{
    struct alternative best = {.logprob = -INFINITY};
    for (token_id id = 0; (size_t)id < set->count; id++) {
        if (set->scores[id] > best.logprob && !phrases_lengthens_word(&search->phrases, id)) {
            best = (struct alternative){id, set->scores[id]};
        }
    }
    if (!isinf(best.logprob)) {
        add_candidate(search, parent, best);
    }
}

/* Adds a beam's best options, and the tokens that advance its phrases and that no rule bans. A
 * token leaves the set once it is added, so none is added twice. */
static void add_candidates(struct constrained *search, size_t parent, struct candidates *set)
{
    const struct beam_group *group = &search->beams.groups[0];
    const struct beam_options *options = &group->options[parent];
    if (options->count == 0) {
        return;
    }

    for (size_t i = 0; i < options->count; i++) {
        add_candidate(search, parent, options->best[i]);
        set->scores[options->best[i].id] = -INFINITY;
    }

    const struct beam *beam = &group->live[parent];
    size_t count =
        phrases_advancing(&search->phrases, &beam->sequence, beam->marks.met, search->advancing);
    for (size_t i = 0; i < count; i++) {
        token_id id = search->advancing[i];
        if ((size_t)id < set->count && !isinf(set->scores[id])) {
            add_candidate(search, parent, (struct alternative){id, set->scores[id]});
            set->scores[id] = -INFINITY;
        }
    }

    if (beam->marks.pending != 0) {
        add_word_ending(search, parent, set);
    }
}

static bool comes_before(const struct candidate *a, const struct candidate *b)
{
    if (a->progress.remaining != b->progress.remaining) {
        return a->progress.remaining < b->progress.remaining;
    }
    if (a->sum != b->sum) {
        return a->sum > b->sum;
    }
    return a->option.id != b->option.id ? a->option.id < b->option.id : a->parent < b->parent;
}

/* Takes the best of the first bank from `bank` on; false if all those are empty. */
static bool take_candidate(struct constrained *search, size_t bank, struct candidate *out)
{
    struct candidate *best = NULL;
    for (size_t i = 0; i < search->candidate_count; i++) {
        struct candidate *candidate = &search->candidates[i];
        if (candidate->progress.remaining >= bank &&
            (best == NULL || comes_before(candidate, best))) {
            best = candidate;
        }
    }
    if (best == NULL) {
        return false;
    }

    *out = *best;
    *best = search->candidates[--search->candidate_count];
    return true;
}

/* False, with nothing offered, when the candidate would end without its phrases. */
static bool offer(struct constrained *search, const struct candidate *candidate)
{
    struct beam_group *group = &search->beams.groups[0];
    struct beam *trial = beams_try(&search->beams, group, candidate->parent, candidate->option);
    trial->marks = candidate->progress.marks;

    if (trial->sequence.finish_reason != FINISH_NONE &&
        (candidate->progress.remaining > 0 ||
         !phrases_are_in_text(&search->phrases, &trial->sequence.text))) {
        return false;
    }
    beams_offer_trial(&search->beams, group);
    return true;
}

/* One from each bank in turn, starting with the bank that is nearest to done. */
static void offer_round_robin(struct constrained *search)
{
    const struct beam_group *group = &search->beams.groups[0];
    size_t bank = 0;

    while (search->candidate_count > 0 && !beams_is_full(&search->beams, group)) {
        struct candidate candidate;
        if (!take_candidate(search, bank, &candidate)) {
            bank = 0;
        } else if (offer(search, &candidate)) {
            bank = candidate.progress.remaining + 1;
        }
    }
}

static enum decoder_state advance(void *state, struct workspace *workspace, struct error *error)
{
    struct constrained *search = state;
    struct beam_group *group = &search->beams.groups[0];

    search->candidate_count = 0;
    for (size_t i = 0; i < group->live_count; i++) {
        struct candidates set;
        if (!beams_score(&search->beams, group, i, workspace, &set, error) ||
            !beams_list_options(&search->beams, group, i, &set, error)) {
            return DECODER_FAILED;
        }
        add_candidates(search, i, &set);
    }
    offer_round_robin(search);

    enum decoder_state next = beams_end_step(&search->beams, error);
    if (next == DECODER_FAILED) {
        error_set(error, ERROR_NO_CANDIDATES,
                  "no beam could hold all of force_words: a ban or a stop is in their way, or "
                  "a constraint, or contrastive_alpha");
    }
    return next;
}

const struct search search_constrained_beam = {
    .name = "constrained beam search",
    .is_chosen = is_chosen,
    .reads = beams_reads,
    .check = beams_check,
    .is_deterministic = deterministic_always,
    .skips_filters = true,
    .ranks_results = true,
    .add_demand = beams_add_demand,
    .create = create,
    .destroy = destroy,
    .advance = advance,
    .output_count = beams_output_count,
    .output = beams_output,
};
