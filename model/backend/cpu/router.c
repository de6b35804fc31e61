#include "model/backend/cpu/router.h"

#include <assert.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "model/backend/cpu/state.h"

enum {
    ROWS_PER_TASK = 8
};

/* The best of the candidates offered so far, in order. Of equal ones the earlier is the better. It
 * fills up whatever the merits are, so a row of NaN still has experts. */
struct ranking {
    size_t capacity;
    size_t count;
    uint32_t ids[MAX_EXPERTS];
    float merits[MAX_EXPERTS];
};

static void start_ranking(struct ranking *ranking, size_t capacity)
{
    ranking->capacity = capacity;
    ranking->count = 0;
}

static void offer(struct ranking *ranking, size_t id, float merit)
{
    size_t place = ranking->count;
    for (; place > 0 && merit > ranking->merits[place - 1]; place--) {
        if (place < ranking->capacity) {
            ranking->ids[place] = ranking->ids[place - 1];
            ranking->merits[place] = ranking->merits[place - 1];
        }
    }

    if (place < ranking->capacity) {
        ranking->ids[place] = (uint32_t)id;
        ranking->merits[place] = merit;
    }
    ranking->count = size_min(ranking->count + 1, ranking->capacity);
}

static bool is_ranked(const struct ranking *ranking, size_t id)
{
    for (size_t place = 0; place < ranking->count; place++) {
        if (ranking->ids[place] == id) {
            return true;
        }
    }
    return false;
}

static void offer_run(struct ranking *ranking, const float *merits, size_t first, size_t count)
{
    for (size_t id = first; id < first + count; id++) {
        offer(ranking, id, merits[id]);
    }
}

static void choose(const struct router *router, const float *merits, size_t count,
                   struct ranking *chosen)
{
    start_ranking(chosen, router->chosen_count);
    if (router->chosen_group_count >= router->group_count) {
        offer_run(chosen, merits, 0, count);
        return;
    }

    size_t group_size = count / router->group_count;
    struct ranking groups = {0};
    struct ranking pair = {0};
    start_ranking(&groups, router->chosen_group_count);
    for (size_t group = 0; group < router->group_count; group++) {
        start_ranking(&pair, 2);
        offer_run(&pair, merits, group * group_size, group_size);
        offer(&groups, group, pair.merits[0] + pair.merits[1]);
    }

    for (size_t group = 0; group < router->group_count; group++) {
        if (is_ranked(&groups, group)) {
            offer_run(chosen, merits, group * group_size, group_size);
        }
    }
}

static double sigmoid(float logit)
{
    return 1 / (1 + exact_exp(-(double)logit));
}

/* These two choose, and give each chosen expert's weight before the scale. */

static void route_by_sigmoid(const struct router *router, const float *logits, size_t count,
                             struct ranking *chosen, double *weights)
{
    float merits[MAX_EXPERTS] = {0};
    for (size_t id = 0; id < count; id++) {
        float bias = router->choice_bias != NULL ? router->choice_bias[id] : 0.0F;
        merits[id] = (float)sigmoid(logits[id]) + bias;
    }
    choose(router, merits, count, chosen);

    double total = 1e-20; /* as in transformers, for scores that are all 0 */
    for (size_t i = 0; i < chosen->count; i++) {
        weights[i] = sigmoid(logits[chosen->ids[i]]);
        total += weights[i];
    }
    for (size_t i = 0; router->renormalises && i < chosen->count; i++) {
        weights[i] /= total;
    }
}

static void route_by_softmax(const struct router *router, const float *logits, size_t count,
                             struct ranking *chosen, double *weights)
{
    choose(router, logits, count, chosen);
    double largest = chosen->merits[0];

    double total = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        weights[i] = exact_exp(chosen->merits[i] - largest);
        total += weights[i];
    }
    for (size_t id = 0; !router->renormalises && id < count; id++) {
        total += is_ranked(chosen, id) ? 0 : exact_exp(logits[id] - largest);
    }
    for (size_t i = 0; i < chosen->count; i++) {
        weights[i] /= total;
    }
}

struct routing {
    const struct router *router;
    const struct activations *logits;
    const struct activations *routes;
};

static void route_rows(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct routing *work = context;
    const struct router *router = work->router;
    size_t end = size_min((task + 1) * ROWS_PER_TASK, work->logits->rows);
    struct ranking chosen = {0};

    for (size_t row = task * ROWS_PER_TASK; row < end; row++) {
        const float *logits = work->logits->data + row * work->logits->stride;
        double weights[MAX_EXPERTS];
        if (router->scoring == ROUTER_SIGMOID) {
            route_by_sigmoid(router, logits, work->logits->width, &chosen, weights);
        } else {
            route_by_softmax(router, logits, work->logits->width, &chosen, weights);
        }

        float *route = work->routes->data + row * work->routes->stride;
        for (size_t i = 0; i < chosen.count; i++) {
            const float *scales = router->expert_scales;
            double own_scale = scales != NULL ? scales[chosen.ids[i]] : 1;
            route[i] = (float)chosen.ids[i];
            route[chosen.count + i] = (float)(weights[i] * router->scale * own_scale);
        }
    }
}

void cpu_router_route(struct backend *backend, const struct router *router,
                      const struct activations *logits, struct activations *routes)
{
    assert(logits->width <= MAX_EXPERTS && routes->width == 2 * router->chosen_count);
    routes->rows = logits->rows;

    struct routing work = {router, logits, routes};
    size_t task_count = size_divide_up(logits->rows, ROWS_PER_TASK);
    thread_pool_run(cpu_of(backend)->threads, task_count, route_rows, &work);
}
