#include "decoding/explanation.h"

#include <math.h>
#include <stdlib.h>

#include "base/exact.h"
#include "base/memory.h"
#include "decoding/plugin/plugin.h"
#include "decoding/search/search.h"

static void add_step(struct explanation *explanation, enum explanation_kind kind, const char *name,
                     const struct candidates *set)
{
    struct explanation_step step = {
        .kind = kind,
        .name = memory_copy_string(name),
        .probabilities = memory_allocate(explanation->vocabulary_size, sizeof(double)),
        .survives = memory_allocate(explanation->vocabulary_size, sizeof(bool)),
    };

    double total = 0;
    for (size_t id = 0; id < set->count; id++) {
        if (isfinite(set->scores[id])) {
            step.survives[id] = true;
            step.survivor_count++;
            step.probabilities[id] = exact_exp((double)set->scores[id] - set->best);
            total += step.probabilities[id];
        }
    }
    for (size_t id = 0; id < set->count; id++) {
        step.probabilities[id] /= total;
        if (step.probabilities[id] > 0) {
            step.entropy -= step.probabilities[id] * exact_log(step.probabilities[id]);
        }
    }

    explanation->steps = memory_grow(explanation->steps, &explanation->step_capacity,
                                     explanation->step_count + 1, sizeof step);
    explanation->steps[explanation->step_count++] = step;
}

/* The scores after a stage are those of a source that ends there. */
static bool explain_source(struct explanation *explanation, const struct source *source,
                           struct workspace *workspace, struct candidates *set, struct error *error)
{
    struct source shortened = *source;
    for (size_t i = 0; i < source->lane_count; i++) {
        struct prediction prediction;
        shortened.lane_count = i + 1;
        if (!source_score(&shortened, 0, workspace, set, &prediction, error)) {
            return false;
        }

        enum explanation_kind kind = i == 0 ? EXPLANATION_MODEL : EXPLANATION_STAGE;
        add_step(explanation, kind, source->lanes[i].stage->title, set);
    }
    return true;
}

static bool explain_rules(struct explanation *explanation, const struct method *method,
                          struct candidates *set, struct error *error)
{
    /* Beams hand the rules log-probabilities, and to the repetition penalty that matters. */
    if (method->request.settings->num_beams > 1 && source_needs_normalising(&method->source)) {
        candidates_normalise(set);
    }

    struct sequence sequence;
    sequence_init(&sequence, &method->plan);

    bool ok = true;
    for (size_t i = 0; ok && i < method->chain.count; i++) {
        ok = chain_apply_one(&method->chain, i, &sequence, set, error);
        if (ok) {
            add_step(explanation, EXPLANATION_RULE, method->chain.links[i].context.rule->name, set);
        }
    }

    sequence_free(&sequence);
    return ok;
}

bool explanation_fill(struct explanation *explanation, const struct method *method,
                      struct workspace *workspace, struct error *error)
{
    explanation->vocabulary_size = method->host->shapes[LANE_TARGET].vocabulary_size;
    explanation->search = method->search->name;

    struct candidates set;
    if (!explain_source(explanation, &method->source, workspace, &set, error) ||
        !explain_rules(explanation, method, &set, error)) {
        return false;
    }

    if (method->search->draws_each_token) {
        struct noise noise = {.stream = method->request.stream, .position = 0};
        explanation->is_drawn = true;
        explanation->has_random_rule = plugin_draws(method->request.settings);
        explanation->drawn = candidates_sample(&set, &noise);
    }
    return true;
}

void explanation_free(struct explanation *explanation)
{
    for (size_t i = 0; i < explanation->step_count; i++) {
        free(explanation->steps[i].name);
        free(explanation->steps[i].probabilities);
        free(explanation->steps[i].survives);
    }
    free(explanation->steps);
}
