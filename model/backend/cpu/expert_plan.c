#include "model/backend/cpu/expert_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

static void free_choices(struct expert_plan *plan)
{
    free(plan->rows);
    free(plan->weights);
    free(plan->downs);
}

static void make_room(struct expert_plan *plan)
{
    if (plan->choice_count > plan->capacity) {
        free_choices(plan);
        plan->capacity = 2 * plan->choice_count;
        plan->rows = memory_allocate(plan->capacity, sizeof *plan->rows);
        plan->weights = memory_allocate(plan->capacity, sizeof *plan->weights);
        plan->downs = memory_allocate(plan->capacity, sizeof(const struct matrix *));
    }
}

/* Of nearly equal sizes, since each reads all the expert's weights. */
static void add_batches(struct expert_plan *plan, struct expert_batch left, size_t most_rows)
{
    size_t count = size_divide_up(left.count, most_rows);
    plan->batches = memory_grow(plan->batches, &plan->batch_capacity, plan->batch_count + count,
                                sizeof *plan->batches);

    for (; count > 0; count--) {
        size_t size = size_divide_up(left.count, count);
        plan->batches[plan->batch_count++] = (struct expert_batch){left.expert, left.first, size};
        left.first += size;
        left.count -= size;
    }
}

void expert_plan_update(struct expert_plan *plan, const struct experts *experts,
                        const struct activations *routes, size_t most_rows)
{
    size_t chosen_count = routes->width / 2;
    plan->choice_count = routes->rows * chosen_count;
    plan->batch_count = 0;
    make_room(plan);

    /* A counting sort: first each expert's count, and then the place of its next choice. */
    uint32_t places[MAX_EXPERTS];
    memset(places, 0, experts->count * sizeof *places);
    for (size_t row = 0; row < routes->rows; row++) {
        for (size_t i = 0; i < chosen_count; i++) {
            places[(uint32_t)routes->data[row * routes->stride + i]]++;
        }
    }

    uint32_t first = 0;
    for (size_t id = 0; id < experts->count; id++) {
        uint32_t count = places[id];
        add_batches(plan, (struct expert_batch){&experts->all[id], first, count}, most_rows);
        places[id] = first;
        first += count;
    }

    for (size_t row = 0; row < routes->rows; row++) {
        const float *route = routes->data + row * routes->stride;
        for (size_t i = 0; i < chosen_count; i++) {
            uint32_t id = (uint32_t)route[i];
            uint32_t place = places[id]++;
            plan->rows[place] = (uint32_t)row;
            plan->weights[place] = route[chosen_count + i];
            plan->downs[place] = experts->all[id].down.weights;
        }
    }
}

struct expert_batch expert_plan_narrow(const struct expert_plan *plan, struct expert_batch batch,
                                       size_t first_row, size_t end_row)
{
    while (batch.count > 0 && plan->rows[batch.first] < first_row) {
        batch.first++;
        batch.count--;
    }
    while (batch.count > 0 && plan->rows[batch.first + batch.count - 1] >= end_row) {
        batch.count--;
    }
    return batch;
}

void expert_plan_free(struct expert_plan *plan)
{
    free_choices(plan);
    free(plan->batches);
}
