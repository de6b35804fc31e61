#include "decoding/search/beams.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "base/memory.h"
#include "decoding/search/deterministic.h"
#include "decoding/shortlist.h"

enum {
    /* More than the most beams and stop tokens together, so it seldom matters. */
    MOST_OPTIONS = 2048
};

token_id beam_last_token(const struct beam *beam)
{
    return beam->sequence.history.ids[beam->sequence.history.count - 1];
}

static struct beam *create_beams(size_t count, const struct sequence_plan *plan)
{
    struct beam *array = memory_allocate(count, sizeof *array);
    for (size_t i = 0; i < count; i++) {
        sequence_init(&array[i].sequence, plan);
    }
    return array;
}

static void destroy_beams(struct beam *array, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sequence_free(&array[i].sequence);
    }
    free(array);
}

static void init_group(const struct beams *beams, struct beam_group *group)
{
    const struct sequence_plan *plan = &beams->method->plan;
    *group = (struct beam_group){
        .live = create_beams(beams->group_size, plan),
        .options = memory_allocate(beams->group_size, sizeof *group->options),
        .live_count = 1,
        .best_sum = -INFINITY,
        .children = create_beams(beams->group_size, plan),
        .pool = create_beams(beams->group_size, plan),
    };

    for (size_t i = 0; i < beams->group_size; i++) {
        group->options[i].best = memory_allocate(beams->option_limit, sizeof(struct alternative));
    }
}

static size_t stop_token_count(const struct decoder_request *request)
{
    size_t eos_count = request->settings->ignore_eos ? 0 : request->vocabulary->eos_ids.count;
    return eos_count + request->settings->stop_token_ids.count;
}

void beams_init(struct beams *beams, struct method *method)
{
    const struct settings *settings = method->request.settings;
    size_t width = (size_t)settings->num_beams;
    size_t group_count = (size_t)settings->num_beam_groups;
    size_t group_size = width / group_count;

    /* Enough to fill a group even if every beam puts every stop token first. */
    size_t offer_limit = size_max(2, 1 + stop_token_count(&method->request)) * group_size;

    *beams = (struct beams){
        .method = method,
        .width = width,
        .group_size = group_size,
        .group_count = group_count,
        .groups = memory_allocate(group_count, sizeof *beams->groups),
        .offer_limit = offer_limit,
        .option_limit = size_min(offer_limit, MOST_OPTIONS),
        .sources = memory_allocate(width, sizeof *beams->sources),
        .ranking = memory_allocate(width, sizeof(const struct beam *)),
    };
    sequence_init(&beams->trial.sequence, &method->plan);
    for (size_t i = 0; i < group_count; i++) {
        init_group(beams, &beams->groups[i]);
    }

    beams->sources[0] = method->source;
    method->source = (struct source){0};
    source_want(&beams->sources[0], 1);
}

void beams_free(struct beams *beams)
{
    for (size_t i = 0; i < beams->group_count; i++) {
        struct beam_group *group = &beams->groups[i];
        for (size_t j = 0; j < beams->group_size; j++) {
            free(group->options[j].best);
        }
        free(group->options);
        destroy_beams(group->live, beams->group_size);
        destroy_beams(group->children, beams->group_size);
        destroy_beams(group->pool, beams->group_size);
    }
    for (size_t i = 0; i < beams->width; i++) {
        source_close(&beams->sources[i]);
    }

    sequence_free(&beams->trial.sequence);
    free(beams->ranking);
    free(beams->sources);
    free(beams->groups);
}

bool beams_score(struct beams *beams, struct beam_group *group, size_t index,
                 struct workspace *workspace, struct candidates *set, struct error *error)
{
    const struct beam *beam = &group->live[index];
    const struct source *source = &beams->sources[beam->source];
    struct prediction *prediction = &group->options[index].prediction;
    if (!source_score(source, 0, workspace, set, prediction, error)) {
        return error_prefix(error, "generating token %zu", beam->sequence.count + 1);
    }

    if (source_needs_normalising(source)) {
        candidates_normalise(set);
    }
    return true;
}

bool beams_list_options(struct beams *beams, struct beam_group *group, size_t index,
                        struct candidates *set, struct error *error)
{
    const struct sequence *sequence = &group->live[index].sequence;
    struct beam_options *options = &group->options[index];
    options->count = 0;
    options->offered = 0;

    if (chain_apply(&beams->method->chain, sequence, set, error)) {
        options->count = candidates_top(set, beams->option_limit, options->best);
        return true;
    }

    error_prefix(error, "generating token %zu", sequence->count + 1);
    beams->dead_end = *error;
    return error->code == ERROR_NO_CANDIDATES;
}

bool beams_list_from_summary(struct beams *beams, struct beam_group *group, size_t index,
                             struct workspace *workspace)
{
    const struct method *method = beams->method;
    const struct source *source = &beams->sources[group->live[index].source];
    struct beam_options *options = &group->options[index];
    options->count = beams->option_limit;
    options->offered = 0;

    return method->chain.count == 0 &&
           source_read_summary(source, 0, method->plan.alternative_count, workspace,
                               &options->prediction) &&
           shortlist_top(&options->prediction, options->count, workspace, options->best);
}

struct beam *beams_try(struct beams *beams, const struct beam_group *group, size_t index,
                       struct alternative option)
{
    const struct beam *parent = &group->live[index];
    struct beam *trial = &beams->trial;
    trial->sum = parent->sum + option.logprob;
    trial->source = parent->source;

    sequence_copy(&trial->sequence, &parent->sequence);
    chain_accept(&beams->method->chain, &trial->sequence, NULL, option.id);
    sequence_append(&trial->sequence, option.id, &group->options[index].prediction);
    chain_finish(&beams->method->chain, &trial->sequence);
    return trial;
}

/* Beams change places rather than being copied, so each place always owns a sequence's memory. */
static void swap(struct beam *a, struct beam *b)
{
    struct beam held = *a;
    *a = *b;
    *b = held;
}

static double penalise_length(const struct beams *beams, double sum, size_t length)
{
    return sum / exact_pow((double)length, beams->method->request.settings->length_penalty);
}

/* Where a cut output is a failure, it must not displace one that is whole. */
static bool outranks(const struct beams *beams, const struct beam *beam, const struct beam *other)
{
    enum finish_reason reason = beam->sequence.finish_reason;
    if (reason != other->sequence.finish_reason && beams->method->must_finish) {
        return reason == FINISH_STOP;
    }
    return beam->score > other->score;
}

static void add_to_pool(const struct beams *beams, struct beam_group *group, struct beam *beam)
{
    beam->score = penalise_length(beams, beam->sum, beam->sequence.count);
    if (group->pool_count < beams->group_size) {
        group->pool_count++;
    } else if (!outranks(beams, beam, &group->pool[group->pool_count - 1])) {
        return;
    }

    size_t place = group->pool_count - 1;
    swap(&group->pool[place], beam);
    for (; place > 0 && outranks(beams, &group->pool[place], &group->pool[place - 1]); place--) {
        swap(&group->pool[place - 1], &group->pool[place]);
    }
}

bool beams_is_full(const struct beams *beams, const struct beam_group *group)
{
    return group->child_count == beams->group_size;
}

void beams_offer_trial(struct beams *beams, struct beam_group *group)
{
    assert(!beams_is_full(beams, group));
    bool goes_on = beams->trial.sequence.finish_reason != FINISH_STOP;
    if (goes_on || beams->counts_stopped_offers) {
        group->best_sum = fmax(group->best_sum, beams->trial.sum);
    }

    if (goes_on) {
        swap(&group->children[group->child_count++], &beams->trial);
    } else if (group->offer_count < beams->group_size) {
        add_to_pool(beams, group, &beams->trial);
    }
    group->offer_count++;
}

/* The beam whose next option has the highest sum, or `live_count` if none has any left. */
static size_t best_parent(const struct beam_group *group)
{
    size_t best = group->live_count;
    double best_sum = 0;
    token_id best_id = 0;

    for (size_t i = 0; i < group->live_count; i++) {
        const struct beam_options *options = &group->options[i];
        if (options->offered == options->count) {
            continue;
        }

        struct alternative option = options->best[options->offered];
        double sum = group->live[i].sum + option.logprob;
        if (best == group->live_count || sum > best_sum ||
            (sum == best_sum && option.id < best_id)) {
            best = i;
            best_sum = sum;
            best_id = option.id;
        }
    }
    return best;
}

void beams_offer_best(struct beams *beams, struct beam_group *group)
{
    while (!beams_is_full(beams, group) && group->offer_count < beams->offer_limit) {
        size_t parent = best_parent(group);
        if (parent == group->live_count) {
            return;
        }

        struct beam_options *options = &group->options[parent];
        beams_try(beams, group, parent, options->best[options->offered++]);
        beams_offer_trial(beams, group);
    }
}

/* Whether, by the measure that early_stopping chooses, a live beam may yet enter the pool. */
static bool may_improve(const struct beams *beams, const struct beam_group *group)
{
    const struct settings *settings = beams->method->request.settings;
    if (group->pool_count < beams->group_size) {
        return true;
    }
    if (settings->early_stopping == EARLY_STOPPING_TRUE) {
        return false;
    }

    bool looks_ahead =
        settings->early_stopping == EARLY_STOPPING_NEVER && settings->length_penalty > 0;
    size_t length = looks_ahead ? beams->method->plan.token_limit : group->live[0].sequence.count;
    return penalise_length(beams, group->best_sum, length) >
           group->pool[group->pool_count - 1].score;
}

/* A group that is done is left with no live beam. */
static void promote_children(const struct beams *beams, struct beam_group *group)
{
    struct beam *parents = group->live;
    group->live = group->children;
    group->live_count = group->child_count;
    group->children = parents;
    group->child_count = 0;
    group->offer_count = 0;

    if (group->live_count > 0 && group->live[0].sequence.finish_reason == FINISH_LENGTH) {
        for (size_t i = 0; i < group->live_count; i++) {
            add_to_pool(beams, group, &group->live[i]);
        }
        group->live_count = 0;
    } else if (group->live_count > 0 && !may_improve(beams, group)) {
        group->live_count = 0;
    }
    group->best_sum = -INFINITY;
}

/* A parent's lanes go to its first child, and the other children fork them. */
static void reassign_sources(struct source *sources, size_t width, struct beam *const *live,
                             size_t live_count)
{
    struct beam *first_children[SETTINGS_MAX_BEAMS] = {0};
    for (size_t i = 0; i < live_count; i++) {
        if (first_children[live[i]->source] == NULL) {
            first_children[live[i]->source] = live[i];
        }
    }
    for (size_t i = 0; i < width; i++) {
        if (first_children[i] == NULL) {
            source_close(&sources[i]);
        }
    }

    size_t vacant = 0;
    for (size_t i = 0; i < live_count; i++) {
        if (first_children[live[i]->source] != live[i]) {
            while (first_children[vacant] != NULL) {
                vacant++;
            }
            source_fork(&sources[vacant], &sources[live[i]->source]);
            live[i]->source = vacant++;
        }
    }
}

static void rank_pools(struct beams *beams)
{
    for (size_t i = 0; i < beams->group_count; i++) {
        const struct beam_group *group = &beams->groups[i];
        for (size_t j = 0; j < group->pool_count; j++) {
            const struct beam *beam = &group->pool[j];
            size_t place = beams->ranked_count++;
            for (; place > 0 && outranks(beams, beam, beams->ranking[place - 1]); place--) {
                beams->ranking[place] = beams->ranking[place - 1];
            }
            beams->ranking[place] = beam;
        }
    }
}

enum decoder_state beams_end_step(struct beams *beams, struct error *error)
{
    struct beam *live[SETTINGS_MAX_BEAMS];
    size_t live_count = 0;
    for (size_t i = 0; i < beams->group_count; i++) {
        struct beam_group *group = &beams->groups[i];
        promote_children(beams, group);
        for (size_t j = 0; j < group->live_count; j++) {
            live[live_count++] = &group->live[j];
        }
    }

    reassign_sources(beams->sources, beams->width, live, live_count);
    for (size_t i = 0; i < live_count; i++) {
        struct source *source = &beams->sources[live[i]->source];
        source_append(source, beam_last_token(live[i]));
        source_want(source, 1);
    }
    if (live_count > 0) {
        return DECODER_RUNNING;
    }

    rank_pools(beams);
    if (beams->ranked_count == 0) {
        *error = beams->dead_end;
        return DECODER_FAILED;
    }
    return DECODER_FINISHED;
}

bool beams_reads(const struct settings *settings, const struct setting *setting)
{
    return setting->group == SETTING_GROUP_BEAMS || deterministic_reads(settings, setting);
}

bool beams_check(const struct settings *settings, struct error *error)
{
    if (settings->n > settings->num_beams) {
        return error_set(error, ERROR_BAD_SETTING,
                         "n must be at most num_beams, but they are %" PRId64 " and %" PRId64,
                         settings->n, settings->num_beams);
    }
    return true;
}

void beams_add_demand(const struct decoder_request *request,
                      const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                      struct decoder_demand *demand)
{
    /* The last token never enters a lane. */
    const struct settings *settings = request->settings;
    source_add_demand(request, shapes, LANE_TARGET, (size_t)settings->num_beams,
                      (size_t)settings->max_tokens - 1, demand);
}

size_t beams_output_count(const void *state)
{
    const struct beams *beams = state;
    return size_min(beams->ranked_count, (size_t)beams->method->request.settings->n);
}

struct decoder_output beams_output(const void *state, size_t index)
{
    const struct beams *beams = state;
    struct decoder_output output = sequence_output(&beams->ranking[index]->sequence);
    output.has_score = true;
    output.score = beams->ranking[index]->score;
    return output;
}

void *beams_create(struct method *method, struct error *error)
{
    (void)error;
    struct beams *beams = memory_allocate(1, sizeof *beams);
    beams_init(beams, method);
    return beams;
}

void beams_destroy(void *state)
{
    beams_free(state);
    free(state);
}
